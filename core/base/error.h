/* Error construction and message formatting. */
#pragma once

#include "splitmount.h"

#include <errno.h>
#include <inttypes.h>

#define SM_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

/* `path`, if not null, is escaped and put first. */
void sm_error_set(struct sm_error *err, int code, const char *path, const char *format, ...)
    SM_PRINTF(4);
void sm_error_from_errno(struct sm_error *err, const char *path, const char *action);

/* Returns a copy of `err` that the caller frees, or null if memory runs out. */
struct sm_error *sm_error_copy(const struct sm_error *err);
/* Atomically stores a copy of `err` in `*slot`, unless that is already set. */
void sm_error_store_first(struct sm_error *_Atomic *slot, const struct sm_error *err);

/* Each fills `err` and evaluates to -1. They are macros so that static analysis sees that too. */
#define sm_fail(err, code, ...) (sm_error_set(err, code, nullptr, __VA_ARGS__), -1)
#define sm_fail_in(err, code, path, ...) (sm_error_set(err, code, path, __VA_ARGS__), -1)
#define sm_fail_errno(err, path, action) (sm_error_from_errno(err, path, action), -1)
#define sm_fail_memory(err) sm_fail(err, ENOMEM, "out of memory")
/* Copies the earlier error `*cause` to `err`. */
#define sm_fail_with(err, cause) (*(err) = *(cause), -1)

/* Escapes `text` for a message. The result is valid until the end of the enclosing block. */
#define SM_ESCAPED(text) sm_escape((char[768]){}, 768, text)

/* Formats a size, such as "512 B" or "1.5 GiB", with the same lifetime. */
enum { SM_READABLE_SIZE_BYTES = 16 };
#define SM_READABLE_SIZE(bytes) sm_format_size((char[SM_READABLE_SIZE_BYTES]){}, bytes)
const char *sm_format_size(char out[SM_READABLE_SIZE_BYTES], uint64_t bytes);
