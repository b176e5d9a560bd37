#include "run/empty_split.h"

#include "base/error.h"

#include <ctype.h>

enum content { NO_BYTES, WHITESPACE, TEXT };

static int stop_at_text(void *context, struct sm_bytes bytes, struct sm_error *err)
{
    enum content *content = context;

    for (size_t offset = 0; offset < bytes.size && *content != TEXT; offset++)
        *content = isspace((unsigned char)bytes.data[offset]) ? WHITESPACE : TEXT;
    return *content == TEXT ? sm_fail(err, ECANCELED, "the split is not blank") : 0;
}

/* A record reader is opened only if the body is all white space, since some formats have none and
 * it buffers a whole record. */
bool is_empty_split(const struct split *split, enum sm_mate mate)
{
    enum content content = NO_BYTES;
    struct sm_sink sink = {.writer = {stop_at_text, &content}};
    struct sm_record record;
    struct sm_error err;
    bool is_blank = send_split(split, mate, SM_VIEW_BODY, &sink, &err) == 0;

    if (!is_blank || content == NO_BYTES)
        return is_blank;
    struct sm_reader *reader = sm_reader_open(split->plan, split->position, mate, &err);
    bool is_empty = reader && sm_reader_next(reader, &record, &err) == 0;

    sm_reader_close(reader);
    return is_empty;
}
