/* Helpers for struct sm_window and struct sm_bytes that all built-in formats use. */
#pragma once

#include "base/buffer.h"
#include "splitmount_format.h"

/* The minimum size of a probe's head, unless the file is shorter. */
constexpr size_t SM_PROBE_SIZE = 8 * SM_KIB;

/* A sentinel key, meaning that the record's key is its offset. */
#define SM_OFFSET_KEY ((struct sm_bytes){nullptr, 0})

static inline struct sm_bytes sm_slice(struct sm_window window, size_t start, size_t end)
{
    return (struct sm_bytes){window.data + start, end - start};
}

static inline struct sm_bytes sm_window_bytes(struct sm_window window)
{
    return (struct sm_bytes){window.data, window.size};
}

/* Returns the first SM_PROBE_SIZE bytes of `head`, or all of it. */
static inline struct sm_bytes sm_probe_bytes(struct sm_window head)
{
    return sm_slice(head, 0, MIN(head.size, SM_PROBE_SIZE));
}

static inline struct sm_window sm_window_from(struct sm_window window, size_t start)
{
    return (struct sm_window){window.data + start, window.size - start, window.last,
                              window.offset + start};
}

/* Returns at most `size` bytes of `window`, so that detection does not depend on how much was
 * read. */
static inline struct sm_window sm_window_limit(struct sm_window window, size_t size)
{
    return (struct sm_window){window.data, MIN(window.size, size),
                              window.last && window.size < size, window.offset};
}

static inline bool sm_starts_with(struct sm_bytes text, struct sm_bytes prefix)
{
    return text.size >= prefix.size &&
           sm_bytes_equal((struct sm_bytes){text.data, prefix.size}, prefix);
}

static inline bool sm_ends_with(struct sm_bytes text, struct sm_bytes suffix)
{
    return text.size >= suffix.size &&
           (suffix.size == 0 ||
            memcmp(text.data + text.size - suffix.size, suffix.data, suffix.size) == 0);
}

/* As sm_starts_with and sm_bytes_equal, for a NUL-terminated second operand. */
static inline bool sm_has_prefix(struct sm_bytes text, const char *prefix)
{
    return sm_starts_with(text, sm_bytes_of(prefix));
}

static inline bool sm_equals(struct sm_bytes text, const char *string)
{
    return sm_bytes_equal(text, sm_bytes_of(string));
}

/* Each reports an error at the window offset `at`, and evaluates to SM_FAILED. sm_reject is for
 * malformed input (EBADMSG), and takes a printf format and its arguments. */
#define sm_reject(parser, at, ...) ((parser)->reject(parser, EBADMSG, at, __VA_ARGS__), SM_FAILED)
#define sm_reject_memory(parser, at) (parser)->reject(parser, ENOMEM, at, "out of memory")

/* Returns the result of `sync` for a `window` with no record start, and sets `*offset`. The last
 * `keep` bytes are rescanned, as they may begin a delimiter. */
static inline enum sm_verdict sm_sync_missed(struct sm_window window, size_t keep, size_t *offset)
{
    *offset = window.last ? window.size : window.size - MIN(keep, window.size);
    return window.last ? SM_DONE : SM_MORE;
}

/* The `next` callback of a file that is one record. Returns SM_MORE until `window` has it all. */
static inline enum sm_verdict sm_read_whole_file(struct sm_parser *parser, struct sm_window window,
                                                 size_t *used)
{
    *used = window.size;
    return window.last ? parser->emit(parser, 0, SM_OFFSET_KEY, sm_slice(window, 0, window.size))
                       : SM_MORE;
}

/* Returns the offset of the first record, according to `layout` as filled so far. */
static inline size_t sm_get_body_start(const struct sm_layout *layout)
{
    return MAX(layout->header_size, layout->bom_size);
}
