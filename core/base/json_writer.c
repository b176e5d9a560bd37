#include "base/json_writer.h"

#include "base/base64.h"

#include <endian.h>

#include <stdio.h>
#include <unistr.h>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

typedef unsigned char block __attribute__((vector_size(16)));
typedef uint64_t words __attribute__((vector_size(16))); /* the same bytes */

constexpr uint64_t TOP_BITS = 0x8080808080808080;

static inline char *escape_byte(char *out, unsigned char byte)
{
    static const char letters[256] = {
        ['\t'] = 't', ['\n'] = 'n', ['\r'] = 'r', ['"'] = '"', ['\\'] = '\\'};

    if (__builtin_expect(!letters[byte], 0))
        return out + snprintf(out, sizeof "\\u0000", "\\u%04x", byte);
    out[0] = '\\';
    out[1] = letters[byte];
    return out + 2;
}

/* Bit i of the result says whether byte i needs an escape. */
static inline unsigned find_escapes(words bytes)
{
    words found = (words)(((block)bytes < ' ') | ((block)bytes == '"') | ((block)bytes == '\\'));

#ifdef __SSE2__
    return (unsigned)_mm_movemask_epi8((__m128i)found);
#else
    const uint64_t gather = 0x0002040810204081; /* moves each byte's top bit into the top byte */
    return (unsigned)((le64toh(found[0]) & TOP_BITS) * gather >> 56 |
                      (le64toh(found[1]) & TOP_BITS) * gather >> 56 << 8);
#endif
}

/* Loads no more bytes than a block holds, without reading past them. */
static inline words load_partial_block(const char *text, size_t size)
{
    uint64_t low = 0;
    uint64_t high = 0;

    if (size > sizeof low) {
        memcpy(&low, text, sizeof low);
        memcpy(&high, text + size - sizeof high, sizeof high);
        return (words){low, htole64(le64toh(high) >> 8 * (sizeof(words) - size))};
    }
    while (size--)
        low = low << 8 | (unsigned char)text[size];
    return (words){htole64(low), 0};
}

static inline words load_block(const char *text)
{
    words bytes;

    memcpy(&bytes, text, sizeof bytes);
    return bytes;
}

static inline void store_block(char *out, words bytes)
{
    memcpy(out, &bytes, sizeof bytes);
}

/* Copies are all a block long, which costs less than exact ones. After an escape, the next block
 * starts right behind it. */
char *sm_json_escape(char *out, struct sm_bytes text, bool *is_ascii)
{
    const char *at = text.data;
    const char *end = at + text.size;
    words seen = {};

    while (end - at > (ptrdiff_t)sizeof(words)) {
        words bytes = load_block(at);
        unsigned escapes = find_escapes(bytes);

        seen |= bytes;
        store_block(out, bytes);
        if (__builtin_expect(escapes, 0)) {
            size_t size = (size_t)__builtin_ctz(escapes);
            out = escape_byte(out + size, (unsigned char)at[size]);
            at += size + 1;
        } else {
            out += sizeof bytes;
            at += sizeof bytes;
        }
    }
    /* With no escape in it, the text's last block can overlap what has been written. */
    if (text.size >= sizeof(words) && !find_escapes(load_block(end - sizeof(words)))) {
        out += end - at;
        seen |= load_block(end - sizeof(words));
        store_block(out - sizeof(words), load_block(end - sizeof(words)));
        at = end;
    }
    while (at < end) {
        words bytes = load_partial_block(at, (size_t)(end - at));
        size_t size = (size_t)__builtin_ctz(find_escapes(bytes) | 1U << (end - at));

        seen |= bytes;
        store_block(out, bytes);
        out += size;
        at += size;
        if (at < end)
            out = escape_byte(out, (unsigned char)*at++);
    }
    *is_ascii = !((seen[0] | seen[1]) & TOP_BITS);
    return out;
}

bool sm_is_utf8(struct sm_bytes bytes)
{
    return !u8_check((const uint8_t *)bytes.data, bytes.size);
}

/* Appends a quoted string, and returns whether it has bytes outside ASCII. */
static inline bool add_string(struct sm_buffer *out, struct sm_bytes text)
{
    bool has_other = false;

    sm_buffer_add(out, "\"", 1);
    for (size_t at = 0; at < text.size; at += SM_JSON_SLICE_SIZE) {
        struct sm_bytes slice = {text.data + at, MIN(text.size - at, SM_JSON_SLICE_SIZE)};
        char *destination = sm_buffer_reserve(out, sm_json_get_escape_capacity(slice.size));
        bool is_ascii = true;

        if (destination)
            out->size = (size_t)(sm_json_escape(destination, slice, &is_ascii) - out->data);
        has_other |= !is_ascii;
    }
    sm_buffer_add(out, "\"", 1);
    return has_other;
}

void sm_json_write_string(struct sm_buffer *out, struct sm_bytes text)
{
    add_string(out, text);
}

void sm_json_finish_member(struct sm_buffer *out, struct sm_bytes bytes)
{
    size_t name_end = out->size;

    sm_buffer_add(out, "\":", 2);
    if (!add_string(out, bytes) || sm_is_utf8(bytes) || out->failed)
        return;

    out->size = name_end;
    sm_buffer_printf(out, "_base64\":\"");
    sm_base64_encode(out, bytes);
    sm_buffer_add(out, "\"", 1);
}
