#include "cache/file_names.h"

#include "base/buffer.h"

enum { HASH_DIGIT_COUNT = 16 };

bool sm_is_cache_file_name(const char *name)
{
    return strspn(name, "0123456789abcdef") == HASH_DIGIT_COUNT && name[HASH_DIGIT_COUNT] == '.' &&
           sm_match_extension(sm_bytes_of(name),
                              SM_ENTRY_SUFFIXES " " SM_SOURCES_SUFFIX " " SM_LOCK_SUFFIX
                                                " " SM_OBSOLETE_SCRATCH_SUFFIX);
}
