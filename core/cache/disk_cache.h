/* The disk cache: indexes and other data computed from sources, persisted between runs.
 *
 * An entry is a file that holds blobs, tables and a trailer. The trailer has the format version,
 * the key and a checksum of the tables. A failure here never affects results, only speed. */
#pragma once

#include "base/io.h"
#include "base/once.h"
#include "cache/remote_index.h"
#include "cache/source_list.h"

#include <limits.h>
#include <sys/stat.h>

/* An append-only temporary file of blobs, created by the first write. Thread-safe. */
struct sm_blob_file {
    struct sm_disk_cache *cache;
    struct sm_once opened;
    int fd;
    const char *directory;
    _Atomic uint64_t size;
};

struct sm_disk_cache {
    struct sm_context *runtime;
    char *directory;                /* absolute; null if there is none */
    char *scratch_directory;        /* absolute; null unless the user named one */
    struct sm_remote_index *remote; /* null unless --cache-dir is in S3 */
    atomic_bool has_grown;          /* since it was last trimmed */
    atomic_bool has_saved_entry;
    atomic_uint build_locks_held;

    struct sm_blob_file unsaved; /* blobs that are not in an entry yet */
};

constexpr size_t SM_CACHE_TRAILER_SIZE = 64;

/* Identifies an entry by `identity`, `suffix` and `variant`. */
struct sm_cache_key {
    struct sm_identity identity;
    const char *suffix;
    uint64_t variant; /* hash of the settings that the content depends on */
    /* What the entry is computed from. Only sm_disk_cache_load and sm_disk_cache_save need it. If
     * it is transient, there is no entry, and none can be saved. */
    const struct sm_source *source;
};

static inline struct sm_cache_key sm_cache_key_make(const struct sm_source *source,
                                                    const char *suffix, uint64_t variant)
{
    return (struct sm_cache_key){source->identity, suffix, variant, source};
}

/* A reference to bytes on disk. Reads verify `hash`, since an entry can be replaced or removed. */
struct sm_blob {
    uint64_t offset;
    uint64_t hash;
    uint32_t size;
    uint32_t in_entry; /* nonzero if in the entry's file; zero if in a blob file */
};

/* `directory` is null for the default. If it is an S3 URL, entries are also looked for there, and
 * are saved in the default directory. Returns 0, or -1 with `err` filled. */
SM_MUST_USE int sm_disk_cache_init(struct sm_disk_cache *cache, struct sm_context *runtime,
                                   const char *directory, struct sm_error *err);
void sm_disk_cache_free(struct sm_disk_cache *cache);

/* Returns the descriptor of an unlinked file, or -1 with `err` filled. Sets `*directory` to its
 * location: --scratch if given, else the cache directory if writable, else the temporary directory.
 */
SM_MUST_USE int sm_disk_cache_open_scratch(struct sm_disk_cache *cache, const char **directory,
                                           struct sm_error *err);

struct sm_blob_file sm_blob_file_make(struct sm_disk_cache *cache);
void sm_blob_file_free(struct sm_blob_file *blob_file);
/* Appends `bytes` and sets `*blob`. Returns 0, or -1 with `err` filled: EAGAIN if the file has
 * reached RLIMIT_FSIZE. */
SM_MUST_USE int sm_blob_file_put(struct sm_blob_file *blob_file, struct sm_bytes bytes,
                                 struct sm_blob *blob, struct sm_error *err);
/* Reads blob.size bytes into `out`. Returns false on a read error or hash mismatch. */
bool sm_blob_file_get(const struct sm_blob_file *blob_file, struct sm_blob blob, void *out);

/* As sm_blob_file_get, from the entry of `key` or from cache->unsaved. */
bool sm_disk_cache_get_blob(struct sm_disk_cache *cache, struct sm_cache_key key,
                            struct sm_blob blob, void *out);

enum sm_cache_validity {
    SM_CACHE_ABSENT,
    /* The source's ctime differs: it may be a copy, or have an edit that restored mtime. */
    SM_CACHE_UNVERIFIED,
    SM_CACHE_VALID,
};

/* Reads the tables of the entry into `tables`, and returns the entry's validity. */
enum sm_cache_validity sm_disk_cache_load(struct sm_disk_cache *cache, struct sm_cache_key key,
                                          struct sm_buffer *tables);

/* Atomically writes an entry with `blobs`, contiguous from offset 0, and `tables`. Returns 0, or -1
 * with `err` filled. */
SM_MUST_USE int sm_disk_cache_save(struct sm_disk_cache *cache, struct sm_cache_key key,
                                   const struct sm_blob *blobs, size_t blob_count,
                                   struct sm_bytes tables, struct sm_error *err);

/* As sm_disk_cache_load, for a caller that reads the blobs itself. Returns the entry's descriptor
 * and sets `*ctime_ns` to the saved key's, or returns -1 if the entry is missing or invalid. */
int sm_disk_cache_open_entry(struct sm_disk_cache *cache, struct sm_cache_key key,
                             struct sm_buffer *tables, int64_t *ctime_ns);

/* Completes the entry in `fd`, whose blobs end at `offset`, by writing `tables` and the trailer.
 * Returns 0, or -1 with errno set. */
SM_MUST_USE int sm_disk_cache_write_tables(int fd, uint64_t offset, struct sm_cache_key key,
                                           struct sm_bytes tables);

/* Removes the entry and its source list. */
void sm_disk_cache_remove(struct sm_disk_cache *cache, struct sm_cache_key key);

/* Removes the least recently used entries until the directory is within --cache-size. */
void sm_disk_cache_trim(struct sm_disk_cache *cache);

/* Removes stale entries from the cache and scratch directories. The cost is bounded for the cache
 * directory, unless this process has saved an entry there. */
void sm_disk_cache_remove_stale_entries(struct sm_disk_cache *cache);

/* Sets `path` to the entry's path followed by `extra`, and creates the directory if `create`.
 * Returns false if there is no cache directory, the source of `key` is transient or the path is too
 * long. */
bool sm_disk_cache_get_path(struct sm_disk_cache *cache, struct sm_cache_key key, const char *extra,
                            bool create, char path[PATH_MAX]);
