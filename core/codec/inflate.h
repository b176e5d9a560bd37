/* Deflate decoder for gzip, BGZF, zlib and zip data, with any number of members. */
#pragma once

#include "codec/codec.h"

#include <isa-l/igzip_lib.h>

constexpr size_t SM_INFLATE_WINDOW_SIZE = ISAL_DEF_HIST_SIZE;

/* Together with the window, the state needed to resume at a block boundary. */
struct sm_gzip_member {
    uint64_t stated_end; /* the stored offset of its end, if its header gives one; or 0 */
    uint64_t open;       /* its header has been read, and its trailer has not */
    uint32_t checksum;
    uint32_t size; /* decoded, modulo 2^32 */
};

/* The layout of a snapshot. Near the start of a member, the window is shorter. */
struct sm_inflate_snapshot {
    struct sm_gzip_member member;
    uint8_t window[SM_INFLATE_WINDOW_SIZE];
};

/* The header and trailer around a member's deflate data. Both functions consume and validate their
 * part, and return 0, or -1 with `err` filled. read_header is optional, and gets `member` zeroed
 * except for `open`. */
struct sm_deflate_wrapper {
    int (*read_header)(struct sm_input_buffer *input, struct sm_gzip_member *member,
                       struct sm_error *err);
    int (*read_trailer)(struct sm_input_buffer *input, const struct sm_gzip_member *member,
                        struct sm_error *err);
    uint32_t (*checksum)(uint32_t checksum_in, const uint8_t *data, uint64_t size);
    bool has_restart_points; /* the end of a member is SM_STOP_RESTART, not SM_STOP_BLOCK */
};

struct sm_inflater {
    const struct sm_deflate_wrapper *wrapper; /* first, as it is the codec's `variant` */
    struct sm_gzip_member member;
    bool in_block;
    bool last_block;
    bool is_dynamic_block;
    struct inflate_state isal; /* last, as it is too large to zero for each file */
};

/* Operations of struct sm_codec. */
size_t sm_inflate_memory(const void *decoder);
int sm_inflate_start(void *decoder, struct sm_input_buffer *input, uint64_t stored_bit,
                     struct sm_bytes snapshot, struct sm_error *err);
int sm_inflate_decode(void *decoder, struct sm_input_buffer *input, void *out, size_t size,
                      struct sm_decode_result *step, struct sm_error *err);
size_t sm_inflate_snapshot(void *decoder, void *out);

/* At a block boundary, returns the last output of the member, up to SM_INFLATE_WINDOW_SIZE. */
struct sm_bytes sm_inflate_get_window(const struct sm_inflater *inflater);

/* Returns whether `codec` is deflate with a CRC-32 and no restart points: gzip or zip. */
bool sm_inflate_supports_chunks(const struct sm_codec *codec);

/* As sm_inflate_start, but ENOTSUP if ISA-L fails the check in isal_self_test.c. */
int sm_inflate_checked_start(void *decoder, struct sm_input_buffer *input, uint64_t stored_bit,
                             struct sm_bytes snapshot, struct sm_error *err);

/* The members of struct sm_codec that all deflate codecs share. */
#define SM_INFLATE_CALLS                                                                           \
    .splittable = true, .decoder_size = sizeof(struct sm_inflater),                                \
    .uninitialized_size = sizeof(struct inflate_state), .memory = sm_inflate_memory,               \
    .start = sm_inflate_checked_start, .decode = sm_inflate_decode,                                \
    .snapshot = sm_inflate_snapshot

/* BGZF is gzip with one more header field. */
extern const struct sm_deflate_wrapper sm_gzip_wrapper;
#define SM_GZIP_MAGIC "\x1f\x8b\x08"
#define SM_GZIP_EXTENSIONS ".gz .gzip .bgz .bgzf"
