/* Copies of disk cache entries under a prefix in S3, which machines without a common filesystem
 * share. Entries are read there by range, so a task fetches only the checkpoints that it needs. */
#pragma once

#include "base/buffer.h"

#include <stdatomic.h>

/* Thread-safe. */
struct sm_remote_index;

/* Returns the index at `url`, or null with `err` filled. Makes no request. Reads fail once
 * `*cancelled` is true. */
SM_MUST_USE struct sm_remote_index *
sm_remote_index_new(const char *url, const atomic_bool *cancelled, struct sm_error *err);
/* Accepts null. */
void sm_remote_index_free(struct sm_remote_index *index);

/* Reads the last `size` bytes of the entry `name`, or all of a shorter one, into the empty `out`.
 * Returns the size of the entry, or 0 on any failure. */
uint64_t sm_remote_index_read_tail(struct sm_remote_index *index, const char *name, size_t size,
                                   struct sm_buffer *out);

/* Reads exactly `size` bytes at `offset` of the entry `name`. Returns false on any failure. */
bool sm_remote_index_read(struct sm_remote_index *index, const char *name, void *out, size_t size,
                          uint64_t offset);

/* Adds the local entry at `path` to those that sm_remote_index_upload sends. */
SM_MUST_USE int sm_remote_index_add(struct sm_remote_index *index, const char *path,
                                    struct sm_error *err);

/* Uploads the added entries, except where the remote entry is larger and so covers more of its
 * file. Accepts null. Returns 0, or -1 with `err` filled. */
SM_MUST_USE int sm_remote_index_upload(struct sm_remote_index *index, struct sm_error *err);
