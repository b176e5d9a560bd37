/* Writes arbitrary bytes as JSON strings. */
#pragma once

#include "base/buffer.h"

void sm_json_finish_member(struct sm_buffer *out, struct sm_bytes bytes);

/* Appends "name":"text", or "name_base64":"..." if the bytes are not UTF-8. */
static inline void sm_json_write_member(struct sm_buffer *out, const char *name,
                                        struct sm_bytes bytes)
{
    sm_buffer_add(out, "\"", 1);
    sm_buffer_add(out, name, strlen(name));
    sm_json_finish_member(out, bytes);
}

/* Appends "text". The bytes must be UTF-8. */
void sm_json_write_string(struct sm_buffer *out, struct sm_bytes text);

/* The maximum input size for one call of sm_json_escape, and the output capacity that it needs. */
enum { SM_JSON_SLICE_SIZE = 4096 };

static inline size_t sm_json_get_escape_capacity(size_t size)
{
    return size * strlen("\\u0000") + 16;
}

/* Writes the escaped `text`, without quotes, to `out`, and returns the end of the output. */
char *sm_json_escape(char *out, struct sm_bytes text, bool *is_ascii);

bool sm_is_utf8(struct sm_bytes bytes);
