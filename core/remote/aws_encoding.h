/* Percent-encoding and timestamps, as AWS's protocols have them. */
#pragma once

#include "base/buffer.h"

/* Appends `text` with every byte encoded but ASCII letters, digits, "-._~" and those in
 * `safe_characters`. */
void sm_percent_encode(struct sm_buffer *out, const char *text, const char *safe_characters);

/* Decodes `text` in place, with '+' as a space. Returns false if it encodes a NUL. */
bool sm_percent_decode(char *text);

/* Returns the seconds since the epoch of an RFC 3339 timestamp, or -1. */
int64_t sm_parse_timestamp(const char *text);
