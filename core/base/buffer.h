/* Growable byte buffers and arrays. */
#pragma once

#include "base/error.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define SM_COUNT(array) (sizeof(array) / sizeof((array)[0]))
constexpr size_t SM_KIB = 1 << 10;
constexpr size_t SM_MIB = 1 << 20;
constexpr size_t SM_GIB = 1 << 30;

/* Starts zeroed. A failed allocation sets `failed` and makes later additions do nothing, so a
 * series of them needs one sm_buffer_check. */
struct sm_buffer {
    char *data;
    size_t size;
    size_t capacity;
    bool failed;
};

/* The slow path of sm_buffer_reserve. */
char *sm_buffer_grow(struct sm_buffer *buffer, size_t extra);

/* Returns a pointer to `extra` free bytes at the end, or null. The caller then increases `size`. */
static inline char *sm_buffer_reserve(struct sm_buffer *buffer, size_t extra)
{
    if (extra < buffer->capacity - buffer->size)
        return buffer->data + buffer->size;
    return sm_buffer_grow(buffer, extra);
}

static inline void sm_buffer_add(struct sm_buffer *buffer, const void *data, size_t size)
{
    char *destination = sm_buffer_reserve(buffer, size);

    if (destination && size) {
        memcpy(destination, data, size);
        buffer->size += size;
    }
}

/* Leaves a NUL after the text, outside `size`. */
void sm_buffer_printf(struct sm_buffer *buffer, const char *format, ...) SM_PRINTF(2);
/* Returns 0, or -1 with ENOMEM if buffer->failed. */
SM_MUST_USE int sm_buffer_check(const struct sm_buffer *buffer, struct sm_error *err);
void sm_buffer_free(struct sm_buffer *buffer);

/* Returns the content of `buffer`, which is valid until that changes. */
static inline struct sm_bytes sm_buffer_get_bytes(const struct sm_buffer *buffer)
{
    return (struct sm_bytes){buffer->data, buffer->size};
}

/* Frees the pointer that is stored at `address`. */
void sm_free_indirect(void *address);

/* Calls `function` with the address of a local variable at the end of its scope. */
#define SM_CLEANUP(function) [[gnu::cleanup(function)]]

/* Frees a local pointer, sm_buffer or SM_ARRAY at the end of its scope. */
#define SM_AUTO_FREE SM_CLEANUP(sm_free_indirect)

/* A growable array of `type`. It starts zeroed; free `items` when done. */
#define SM_ARRAY(type)                                                                             \
    struct {                                                                                       \
        typeof(type) *items;                                                                       \
        size_t count;                                                                              \
        size_t capacity;                                                                           \
    }

SM_MUST_USE int sm_array_grow(void *items_address, size_t *capacity, size_t item_size,
                              struct sm_error *err);

/* Appends a value to an SM_ARRAY. Evaluates to 0, or -1 with `err` filled. */
#define SM_PUSH(array, err, ...)                                                                   \
    ((array).count == (array).capacity && sm_array_grow(&(array).items, &(array).capacity,         \
                                                        sizeof(typeof((array).items[0])), err) < 0 \
         ? -1                                                                                      \
         : ((array).items[(array).count] = (__VA_ARGS__), (array).count++, 0))

/* qsort(3) for an SM_ARRAY, whose `items` may be null. */
#define SM_SORT(array, compare)                                                                    \
    ((array).count                                                                                 \
         ? qsort((void *)(array).items, (array).count, sizeof(typeof((array).items[0])), compare)  \
         : (void)0)

/* calloc and strdup that fill `err`. */
SM_MUST_USE void *sm_new(size_t count, size_t size, struct sm_error *err);
SM_MUST_USE char *sm_copy_string(const char *text, struct sm_error *err);
/* Frees `*target`, and sets it to a copy of `text`. Returns 0, or -1 with `err` filled. */
SM_MUST_USE int sm_replace_string(char **target, const char *text, struct sm_error *err);

/* Strings that the array owns. */
typedef SM_ARRAY(char *) sm_string_list;

SM_MUST_USE int sm_string_list_add(sm_string_list *list, const char *text, struct sm_error *err);
void sm_string_list_free(sm_string_list *list);

static inline bool sm_bytes_equal(struct sm_bytes a, struct sm_bytes b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

static inline struct sm_bytes sm_bytes_of(const char *text)
{
    return (struct sm_bytes){text, strlen(text)};
}

/* If `name` ends, in any letter case, with one of `extensions` (".gz .gzip", or null), returns the
 * length of that extension; otherwise 0. */
size_t sm_match_extension(struct sm_bytes name, const char *extensions);
