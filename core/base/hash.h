/* Incremental XXH3 hashing of strings. */
#pragma once

#include <stdint.h>
#include <string.h>
#include <xxhash.h>

/* Returns the hash of `text`, seeded with `digest`. Null hashes as the empty string. */
static inline uint64_t sm_hash_string(uint64_t digest, const char *text)
{
    return XXH3_64bits_withSeed(text, text ? strlen(text) : 0, digest);
}
