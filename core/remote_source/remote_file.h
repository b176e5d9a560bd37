/* The source back end for an object on S3 or an HTTP server. */
#pragma once

#include "remote_source/block_cache.h"

/* source->state is a struct sm_remote_object, which the block cache owns. */
extern const struct sm_source_ops sm_remote_file_ops;

/* Returns the object that holds the bytes of `source`, which may be a zip member, or null. */
const struct sm_remote_object *sm_source_get_remote_object(const struct sm_source *source);

/* Requests the first bytes of the object at `url`, which also gives its size and version. Sets
 * `*object`, to null if the server cannot serve ranges of one version of it. Returns 0, or -1 with
 * the error of sm_remote_send_request. */
SM_MUST_USE int sm_remote_object_probe(struct sm_block_cache *cache, const char *url,
                                       const atomic_bool *cancelled,
                                       struct sm_remote_object **object, struct sm_error *err);
