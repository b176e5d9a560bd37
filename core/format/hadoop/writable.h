/* Hadoop's serialized types, and the text that Hadoop prints for them. */
#pragma once

#include "format/common/byte_reader.h"

/* Reads a Hadoop VInt. A first byte from -112 up is the value; a lower one gives the sign and
 * size of what follows. */
static inline int64_t sm_take_vint(struct sm_byte_reader *reader)
{
    uint64_t first = sm_take_unsigned(reader, 1);

    if (first < 0x80 || first >= 0x90)
        return (int8_t)first;
    if (first >= 0x88)
        return (int64_t)sm_take_unsigned(reader, 0x90 - first);
    return (int64_t)~sm_take_unsigned(reader, 0x88 - first);
}

static inline struct sm_bytes sm_take_string(struct sm_byte_reader *reader)
{
    return sm_take_bytes(reader, (uint64_t)sm_take_vint(reader));
}

/* Returns a type code below 256 for the Java class `class_name`; 0 if the class is unknown. */
unsigned sm_get_writable_type(struct sm_bytes class_name);

/* Each replaces `*bytes` with its text, which is valid until `next` is called again. Returns
 * SM_DONE, or SM_FAILED after parser->reject. */
enum sm_verdict sm_writable_render(struct sm_parser *parser, unsigned type, struct sm_bytes *bytes);
enum sm_verdict sm_render_hex(struct sm_parser *parser, struct sm_bytes *bytes);
