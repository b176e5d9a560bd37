/* Outputs that wait in temporary files. Functions that return int return 0, or -1 with `err`
 * filled, and call the output `name` in errors. */
#pragma once

#include "gather/classify.h"
#include "gather/decompress.h"

#include <limits.h>

/* An unnamed file in $TMPDIR, created by the first write. Starts zeroed. */
struct sm_spool {
    int fd; /* valid if `size` is not 0 */
    uint64_t size;
};

/* Appends `bytes` to the struct sm_spool at `context`. */
SM_MUST_USE int sm_spool_append(void *context, struct sm_bytes bytes, struct sm_error *err);

/* Deletes the file, and leaves `spool` empty. */
void sm_spool_clear(struct sm_spool *spool);

/* A complete output. Starts zeroed. */
struct sm_spooled_output {
    struct sm_spool stored;
    struct sm_bytes content; /* a mapping of the decoded bytes, once it is loaded */
    const struct sm_codec *codec;
    bool has_no_records; /* as in its class */
};

void sm_spooled_clear(struct sm_spooled_output *output);

/* Decodes `output` and sets `output->content`, unless that has been done. */
SM_MUST_USE int sm_spooled_load(struct sm_spooled_output *output, const char *name,
                                struct sm_error *err);

/* Sets `output->codec`, and `*class` as sm_classify_output does. Loads `output`, unless its head
 * shows that it is a stream. */
SM_MUST_USE int sm_spooled_classify(struct sm_spooled_output *output, const char *name,
                                    const struct sm_input_profile *profile, bool follows_stream,
                                    struct sm_output_class *class, struct sm_error *err);

/* Appends `output`, without its decoded bytes, and `name` to `queue`. */
SM_MUST_USE int sm_spool_enqueue(struct sm_spool *queue, const struct sm_spooled_output *output,
                                 const char *name, struct sm_error *err);

/* Copies the entry of `queue` at `*offset` to the zeroed `output` and to `name`, and advances
 * `*offset` to the next entry, or to `queue->size`. */
SM_MUST_USE int sm_spool_dequeue(const struct sm_spool *queue, uint64_t *offset,
                                 struct sm_spooled_output *output, char name[PATH_MAX],
                                 struct sm_error *err);
