#include "format/parquet/thrift.h"

/* The low nibble of a header byte is a type. The high nibble is a list's length or a field id
 * delta, if that fits. */
enum { TYPE_BITS = 4, NIBBLE = 15 };

/* This is faster than sm_take_little_endian, and is called for every field. */
static unsigned take_byte(struct sm_byte_reader *in)
{
    struct sm_bytes byte = sm_take_bytes(in, 1);

    return byte.size ? (unsigned char)byte.data[0] : 0;
}

static void put_nibbles(struct sm_buffer *out, size_t high, enum sm_thrift_type type)
{
    sm_buffer_add(out, &(uint8_t){(uint8_t)(high << TYPE_BITS | type)}, 1);
}

/* Every element occupies at least one byte, so a valid `count` is at most the remaining input
 * size. */
static size_t check_count(struct sm_byte_reader *in, uint64_t count)
{
    in->overrun |= count > in->rest.size;
    return in->overrun ? 0 : (size_t)count;
}

static size_t enter_list(struct sm_byte_reader *in, enum sm_thrift_type *element)
{
    unsigned byte = take_byte(in);

    *element = byte & NIBBLE;
    return check_count(in, byte >> TYPE_BITS == NIBBLE ? sm_take_varint(in) : byte >> TYPE_BITS);
}

bool sm_thrift_next_field(struct sm_byte_reader *in, struct sm_thrift_field *field)
{
    unsigned byte = take_byte(in);

    field->type = byte & NIBBLE;
    if (field->type == SM_THRIFT_STOP)
        return false;

    int64_t id = byte >> TYPE_BITS ? field->id + (int)(byte >> TYPE_BITS) : sm_take_zigzag(in);
    in->overrun |= id < INT16_MIN || id > INT16_MAX;
    field->id = in->overrun ? 0 : (int)id;
    return !in->overrun;
}

/* A boolean field is encoded in its type, but a boolean element occupies one byte. */
static enum sm_thrift_type get_element_type(enum sm_thrift_type type)
{
    return type == SM_THRIFT_TRUE || type == SM_THRIFT_FALSE ? SM_THRIFT_BYTE : type;
}

/* `depth` bounds the recursion. */
static void skip_value(struct sm_byte_reader *in, enum sm_thrift_type type, int depth)
{
    enum sm_thrift_type element = SM_THRIFT_STOP;

    switch (depth > SM_THRIFT_DEPTH ? SM_THRIFT_STOP : type) {
    case SM_THRIFT_TRUE:
    case SM_THRIFT_FALSE:
        break;
    case SM_THRIFT_I16:
    case SM_THRIFT_I32:
    case SM_THRIFT_I64:
        sm_take_varint(in);
        break;
    case SM_THRIFT_BYTE:
    case SM_THRIFT_DOUBLE:
    case SM_THRIFT_UUID:
        sm_take_bytes(in, type == SM_THRIFT_BYTE ? 1 : type == SM_THRIFT_DOUBLE ? 8 : 16);
        break;
    case SM_THRIFT_BINARY:
        sm_take_bytes(in, sm_take_varint(in));
        break;
    case SM_THRIFT_LIST:
    case SM_THRIFT_SET:
        for (size_t left = enter_list(in, &element); left && !in->overrun; left--)
            skip_value(in, get_element_type(element), depth + 1);
        break;
    case SM_THRIFT_MAP: {
        size_t left = check_count(in, sm_take_varint(in));

        for (unsigned types = left ? take_byte(in) : 0; left && !in->overrun; left--) {
            skip_value(in, get_element_type(types >> TYPE_BITS), depth + 1);
            skip_value(in, get_element_type(types & NIBBLE), depth + 1);
        }
        break;
    }
    case SM_THRIFT_STRUCT:
        for (struct sm_thrift_field field = {}; sm_thrift_next_field(in, &field);)
            skip_value(in, field.type, depth + 1);
        break;
    default:
        in->overrun = true;
    }
}

struct sm_bytes sm_thrift_skip(struct sm_byte_reader *in, enum sm_thrift_type type)
{
    struct sm_bytes before = in->rest;

    skip_value(in, type, 1);
    return (struct sm_bytes){before.data, before.size - in->rest.size};
}

enum sm_thrift_type sm_thrift_find_field(struct sm_byte_reader *in, int id)
{
    struct sm_thrift_field field = {};

    while (sm_thrift_next_field(in, &field) && field.id != id)
        sm_thrift_skip(in, field.type);
    return field.type;
}

int64_t sm_thrift_read_integer(struct sm_byte_reader *in, enum sm_thrift_type type)
{
    in->overrun |= type < SM_THRIFT_I16 || type > SM_THRIFT_I64;
    return sm_take_zigzag(in);
}

struct sm_bytes sm_thrift_read_binary(struct sm_byte_reader *in, enum sm_thrift_type type)
{
    in->overrun |= type != SM_THRIFT_BINARY;
    return sm_take_bytes(in, sm_take_varint(in));
}

size_t sm_thrift_read_list(struct sm_byte_reader *in, enum sm_thrift_type type)
{
    enum sm_thrift_type element = SM_THRIFT_STOP;

    in->overrun |= type != SM_THRIFT_LIST;

    size_t count = enter_list(in, &element);
    /* Some writers give an empty list no type. */
    in->overrun |= count && element != SM_THRIFT_STRUCT;
    return in->overrun ? 0 : count;
}

void sm_thrift_put_field(struct sm_buffer *out, int *last_id, struct sm_thrift_field field)
{
    int delta = field.id - *last_id;
    bool is_short_form = delta > 0 && delta <= NIBBLE;

    put_nibbles(out, is_short_form ? (size_t)delta : 0, field.type);
    if (!is_short_form)
        sm_put_zigzag(out, field.id);
    *last_id = field.id;
}

void sm_thrift_put_binary(struct sm_buffer *out, int *last_id, int id, struct sm_bytes bytes)
{
    sm_thrift_put_field(out, last_id, (struct sm_thrift_field){id, SM_THRIFT_BINARY});
    sm_put_varint(out, bytes.size);
    sm_buffer_add(out, bytes.data, bytes.size);
}

void sm_thrift_put_list(struct sm_buffer *out, size_t structure_count)
{
    put_nibbles(out, MIN(structure_count, NIBBLE), SM_THRIFT_STRUCT);
    if (structure_count >= NIBBLE)
        sm_put_varint(out, structure_count);
}

void sm_thrift_put_stop(struct sm_buffer *out)
{
    put_nibbles(out, 0, SM_THRIFT_STOP);
}

void sm_thrift_copy(struct sm_byte_reader *in, struct sm_thrift_field field, struct sm_buffer *out,
                    int *last_id)
{
    struct sm_bytes value = sm_thrift_skip(in, field.type);

    sm_thrift_put_field(out, last_id, field);
    sm_buffer_add(out, value.data, value.size);
}
