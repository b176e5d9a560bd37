/* Base64 (RFC 4648). */
#pragma once

#include "base/buffer.h"

/* Appends the encoding of `bytes` to `out`. Sets out->failed if memory runs out. */
void sm_base64_encode(struct sm_buffer *out, struct sm_bytes bytes);

/* Decodes the string `text` into `out`, which has a capacity of strlen(text) bytes, and may be
 * `text` itself. Returns the decoded size, or 0 if `text` is invalid. */
size_t sm_base64_decode(const char *text, char *out);
