#include "gather/header_compare.h"

#include "boundary/header_text.h"
#include "format/common/string_util.h"
#include "format/schema_difference.h"
#include "gather/table_row.h"

#include <stdarg.h>
#include <stdio.h>

/* How much of the common prefix of two lines a message shows. */
constexpr size_t CONTEXT_SIZE = 40;

struct sm_header sm_make_header(const struct sm_format *format, const struct sm_layout *layout,
                                struct sm_bytes text)
{
    return (struct sm_header){.text = text,
                              .title_size = layout->title_size,
                              .columns_size = layout->columns_size,
                              .format = format->name,
                              .table = format,
                              .schema = layout->schema,
                              .has_frame = sm_format_is_container(format)};
}

int sm_fail_to_merge(const char *first, const char *other, const char *remedy, struct sm_error *err,
                     const char *format, ...)
{
    char cause[sizeof err->message / 2];
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    return sm_fail(err, EBADMSG, "%s and %s do not make one file: %s; %s", SM_ESCAPED(first),
                   SM_ESCAPED(other), cause, remedy);
}

const char *sm_quote_line(struct sm_bytes line, size_t start, char out[SM_QUOTED_LINE_SIZE])
{
    size_t size = MIN(line.size - start, SM_QUOTED_LINE_SIZE - sizeof "'......'");

    if (!line.size)
        (void)snprintf(out, SM_QUOTED_LINE_SIZE, "nothing");
    else
        (void)snprintf(out, SM_QUOTED_LINE_SIZE, "'%s%.*s%s'", start ? "..." : "", (int)size,
                       line.data + start, start + size < line.size ? "..." : "");
    return out;
}

int sm_check_headers_match(const struct sm_named_header *first, const struct sm_named_header *other,
                           struct sm_error *err)
{
    struct sm_bytes first_rest = sm_get_header_columns(&first->header);
    struct sm_bytes other_rest = sm_get_header_columns(&other->header);
    bool is_table = sm_is_table(first->header.format);
    const char *remedy = is_table ? SM_KEEP_SEPARATE_TEXT : SM_KEEP_SEPARATE;

    while (first_rest.size || other_rest.size) {
        struct sm_bytes a = sm_take_header_line(first->header.table, &first_rest);
        struct sm_bytes b = sm_take_header_line(first->header.table, &other_rest);
        char quoted[2][SM_QUOTED_LINE_SIZE];

        if (sm_bytes_equal(a, b) ||
            (is_table && sm_are_table_rows_equal(sm_read_table_row(a, 0), sm_read_table_row(b, 0))))
            continue;
        size_t start = sm_find_excerpt_start(a, b, CONTEXT_SIZE);
        return sm_fail_to_merge(first->name, other->name, remedy, err,
                                "one's header has %s where the other's has %s",
                                SM_ESCAPED(sm_quote_line(a, start, quoted[0])),
                                SM_ESCAPED(sm_quote_line(b, start, quoted[1])));
    }
    if (first->header.schema == other->header.schema)
        return 0;
    return sm_fail_to_merge(first->name, other->name, remedy, err,
                            is_table ? SM_DIFFERENT_QUOTING : "their schemas differ");
}

int sm_check_schemas_match(const struct sm_format *format, const struct sm_format_options *options,
                           const struct sm_named_header headers[2],
                           const struct sm_excerpt files[2], struct sm_error *err)
{
    SM_AUTO_FREE struct sm_buffer difference = {};

    if (files[0].layout->schema == files[1].layout->schema)
        return 0;
    sm_append_schema_difference(format, options, files[0], files[1], &difference);
    if (sm_buffer_check(&difference, err) < 0)
        return -1;
    return sm_fail_to_merge(headers[0].name, headers[1].name, SM_KEEP_SEPARATE, err, "%s",
                            difference.data);
}

int sm_check_trailers_match(const struct sm_named_header headers[2], struct sm_bytes first,
                            struct sm_bytes other, struct sm_error *err)
{
    /* The whitespace around a trailer depends on the records. */
    if (sm_bytes_equal(sm_trim(first), sm_trim(other)))
        return 0;
    return sm_fail_to_merge(headers[0].name, headers[1].name, SM_KEEP_SEPARATE, err,
                            "they differ after their records");
}
