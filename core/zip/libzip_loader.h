/* Loads libzip with dlopen on first use. Linking it would load libcrypto at every start. */
#pragma once

#include "base/error.h"

#include <zip.h>

#define SM_LIBZIP_FUNCTIONS(CALL)                                                                  \
    CALL(source_function_create)                                                                   \
    CALL(source_seek_compute_offset)                                                               \
    CALL(source_free)                                                                              \
    CALL(open_from_source)                                                                         \
    CALL(discard)                                                                                  \
    CALL(get_num_entries)                                                                          \
    CALL(stat_init)                                                                                \
    CALL(stat_index)                                                                               \
    CALL(file_get_external_attributes)                                                             \
    CALL(fopen_index)                                                                              \
    CALL(fread)                                                                                    \
    CALL(fclose)

/* NOLINTNEXTLINE(bugprone-macro-parentheses): it is being declared */
#define SM_LIBZIP_FIELD(name) typeof(zip_##name) *name;

struct sm_libzip {
    SM_LIBZIP_FUNCTIONS(SM_LIBZIP_FIELD)
};

/* Fills `functions`; the library stays loaded. Returns 0, or -1 with ENOTSUP and a message that
 * names the zip at `path`. */
SM_MUST_USE int sm_libzip_load(struct sm_libzip *functions, const char *path, struct sm_error *err);
