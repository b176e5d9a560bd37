/* Comparing the texts of two headers, and quoting where they differ. */
#pragma once

#include "format/common/string_util.h"

/* Takes the next line of `*rest` that is neither empty nor provenance in `format`, which may be
 * null. The line is empty once none is left. */
struct sm_bytes sm_take_header_line(const struct sm_format *format, struct sm_bytes *rest);

/* Returns the offset that is up to `context_size` bytes before `a` and `b` first differ. */
size_t sm_find_excerpt_start(struct sm_bytes a, struct sm_bytes b, size_t context_size);

/* Appends to `out`, escaped and between two `quote` characters, up to `max_size` (< 128) bytes of
 * `text` from `start` on. NULs are dropped, which keeps UTF-16 legible. */
void sm_append_excerpt(struct sm_bytes text, size_t start, size_t max_size, char quote,
                       struct sm_buffer *out);
