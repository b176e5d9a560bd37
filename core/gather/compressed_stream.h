/* Adding a compressed output to a stream merge, with as little recompression as its edit allows. */
#pragma once

#include "gather/decompress.h"
#include "gather/stream_merge.h"

/* The longest head that is buffered, and so the longest header. */
constexpr size_t SM_MAX_HEAD_SIZE = 256 * SM_MIB;

/* Returns -1 with E2BIG in `err`, for the output `name` whose header exceeds SM_MAX_HEAD_SIZE. */
int sm_fail_header_too_long(const char *name, struct sm_error *err);

/* Adds the output of `class` in the file `fd`, which is in `codec`, and writes it to `writer`.
 * Returns 0, or -1 with `err` filled: EBADMSG if it is corrupt, cannot follow the earlier outputs,
 * or needs an edit in a codec that splitmount cannot write. */
SM_MUST_USE int sm_add_compressed_stream(struct sm_stream_merge *merge,
                                         const struct sm_output_class *class,
                                         const struct sm_codec *codec, int fd,
                                         struct sm_writer writer, struct sm_error *err);
