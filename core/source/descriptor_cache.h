/* The open descriptors of a dataset's local files.
 *
 * Each file has one shared descriptor, which stays open while idle, up to a limit. The sequential
 * readers of a file on a network or FUSE file system also get one each. Such a file system
 * prefetches for each open file description, and discards the prefetched bytes on a seek, so
 * readers that share a descriptor would make every read a seek. */
#pragma once

#include "source/source.h"

constexpr size_t SM_MAX_IDLE_DESCRIPTORS = 64;

struct sm_reader_descriptor {
    const void *file;      /* null if the slot is free */
    atomic_int fd;         /* -1 until its user has opened it */
    uint64_t start_offset; /* of its first read */
    uint64_t next_offset;
    unsigned user_count;
    bool is_sequential; /* it has served more than probes */
    uint64_t last_use;
};

/* The idle descriptors and those of readers are at most `idle_limit` together. */
struct sm_descriptor_cache {
    struct sm_context *runtime;
    size_t idle_limit;
    pthread_mutex_t lock;             /* guards the fields below */
    TAILQ_HEAD(, sm_local_file) idle; /* least recently used first */
    size_t idle_count;
    struct sm_reader_descriptor readers[SM_MAX_IDLE_DESCRIPTORS / 2];
    size_t reader_count;
    uint64_t reader_use_count;
};

void sm_descriptor_cache_init(struct sm_descriptor_cache *descriptors, struct sm_context *runtime);

/* Returns the descriptor of `file` for a read of `range`, or null if all slots are in use.
 * If its `fd` is -1, the caller is its only user, and opens the file. */
struct sm_reader_descriptor *sm_reader_descriptor_acquire(struct sm_descriptor_cache *descriptors,
                                                          const void *file,
                                                          struct sm_interval range);
/* Ends a read that stopped at `end`. Accepts null. */
void sm_reader_descriptor_release(struct sm_descriptor_cache *descriptors,
                                  struct sm_reader_descriptor *reader, uint64_t end);

/* Closes the descriptors of `file`, which has no readers. */
void sm_reader_descriptors_close(struct sm_descriptor_cache *descriptors, const void *file);
