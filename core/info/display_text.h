/* Makes arbitrary bytes safe to print, and measures them in terminal columns. Control characters,
 * bidirectional controls and invalid UTF-8 become \t, \n, \r, \xHH or \uHHHH. */
#pragma once

#include "base/buffer.h"

/* Returns the width of `text`, or some value above `max_width` if it is wider than that. */
size_t sm_get_display_width(struct sm_bytes text, size_t max_width);

/* Appends `text` to `out`. If it is wider than `max_width`, a prefix and an ellipsis take its
 * place. Returns the width appended. */
size_t sm_append_display_text(struct sm_buffer *out, struct sm_bytes text, size_t max_width);

/* Returns the longest suffix of `text` that is at most `max_width` wide. */
struct sm_bytes sm_get_display_suffix(struct sm_bytes text, size_t max_width);

#define SM_ELLIPSIS "…"
