/* Opens an input file: snapshots its source, and detects its codec, format and header. Functions
 * that take `err` return 0, or -1 with it filled. */
#pragma once

#include "base/string_pool.h"
#include "boundary/input_file.h"

/* What all the files of a dataset are opened with. */
struct sm_open_context {
    struct sm_io_context *io;
    const struct sm_formats *formats;
    struct sm_string_pool *pool;
    uint64_t parsing_digest;
    bool growing; /* --growing */
    bool defers_header_errors;
};

/* What a saved plan says of a file, besides its source's identity. Each may be null. */
struct sm_saved_format {
    const struct sm_format *format;
    const struct sm_codec *codec;
    const struct sm_layout *layout;
};

/* Opens `file`, whose source must have its paths set and, if `saved` is not null, its identity. */
SM_MUST_USE int sm_file_open(struct sm_file *file, const struct sm_open_context *context,
                             const struct sm_saved_format *saved, struct sm_error *err);

/* Detects the format of `file`, whose source has only its path, from the decoded `prefix` of a
 * pipe. With `has_tail`, the end of a `last` prefix serves as a plain file's tail. Returns 1 with
 * the format and layout set, 0 if a longer prefix is needed, or -1. */
SM_MUST_USE int sm_file_probe_prefix(struct sm_file *file, const struct sm_open_context *context,
                                     struct sm_window prefix, bool has_tail, struct sm_error *err);

/* Probes the open `file` again with `layout` pinned. No split point may have been computed yet. */
SM_MUST_USE int sm_file_probe_again(struct sm_file *file, const struct sm_open_context *context,
                                    const struct sm_layout *layout, struct sm_error *err);

void sm_file_free(struct sm_file *file);
