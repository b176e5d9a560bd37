#include "support/parquet_files.h"

#include <endian.h>

#define ADD(out, literal) sm_buffer_add(out, literal, sizeof(literal) - 1)

/* A field's head, then a number below 8192. */
static void add_number(struct sm_buffer *out, uint8_t head, size_t number)
{
    uint8_t bytes[] = {head, (uint8_t)(number * 2 % 128 | (number < 64 ? 0 : 128)),
                       (uint8_t)(number / 64)};

    sm_buffer_add(out, bytes, number < 64 ? 2 : 3);
}

static void end_structure(struct sm_buffer *out, struct sm_bytes extra)
{
    sm_buffer_add(out, extra.data, extra.size);
    ADD(out, "\0");
}

static void add_group(struct sm_buffer *out, size_t offset, size_t size, size_t rows,
                      const struct parquet_extras *extras)
{
    ADD(out, "\x19\x1c");
    add_number(out, 0x26, offset);
    ADD(out, "\x1c\x15\x02\x19\x15\0\x19\x18\1x\x15\0");
    add_number(out, 0x16, rows);
    add_number(out, 0x16, size);
    add_number(out, 0x16, size - extras->has_filters + (size_t)extras->size_error);
    add_number(out, 0x26, offset);
    if (extras->has_filters)
        add_number(out, 0x56, offset + size - 1);
    end_structure(out, extras->column);
    end_structure(out, extras->chunk);
    add_number(out, 0x16, size);
    add_number(out, 0x16, rows);
    add_number(out, 0x26, offset);
    end_structure(out, extras->group);
}

void add_parquet_footer(struct sm_buffer *file, const struct parquet_extras *extras)
{
    struct sm_buffer groups = {};
    size_t start = file->size;
    size_t rows = 0;
    uint8_t count = 0;

    for (size_t at = 4, size = 0; at < start; at += size, count++) {
        size = (size_t)(file->data[at + 1] - '0');
        rows += (size_t)(file->data[at + 2] - '0');
        add_group(&groups, at, size, (size_t)(file->data[at + 2] - '0'), extras);
    }
    ADD(file, "\x15\x02\x19\x2c\x48\1r\x15\x02\0\x15\x02\x25\0\x18\1x\0");
    add_number(file, 0x16, rows);
    ADD(file, "\x19");
    sm_buffer_add(file, &(uint8_t){(uint8_t)(MIN(count, 15) << 4 | 12)}, 1);
    sm_buffer_add(file, &count, count >= 15);
    sm_buffer_add(file, groups.data, groups.size);
    end_structure(file, extras->file);
    sm_buffer_add(file, &(uint32_t){htole32((uint32_t)(file->size - start))}, 4);
    ADD(file, "PAR1");
    sm_buffer_free(&groups);
}
