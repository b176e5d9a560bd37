/* The codec interface: decompression, and locating block boundaries in compressed files. Codecs
 * know nothing of records, and hold no pages or locks.
 *
 * A compressed file is a sequence of *blocks*. Some block boundaries are *restart points*, where
 * decoding can begin with no history. Both are properties of the file: a codec reports every one,
 * at the same stored bit, whatever its buffer sizes and start position. They define the split
 * points.
 *
 * core/stream samples them at a fixed unit size, so that tiny blocks cost no memory: a boundary is
 * *indexed* if it is the first at or after a multiple of the unit size. A decode *unit* runs from
 * bit 0, or from an indexed restart point, to the next.
 *
 * Functions that return int return 0, or -1 with `err` filled. */
#pragma once

#include "codec/input_buffer.h"

enum sm_decode_stop {
    SM_STOP_INSIDE,  /* within a block; there was some output */
    SM_STOP_BLOCK,   /* a block ended, all its bytes are out, and more of the file follows */
    SM_STOP_RESTART, /* likewise; its checksums match, and `start` needs no snapshot here */
    SM_STOP_END,     /* end of input; all checksums match, with no trailing garbage */
};

/* A unit's contribution to a checksum that spans many units. */
struct sm_partial_crc {
    uint32_t part;
    uint32_t whole; /* if `closes`: the expected combined CRC of the stream */
    uint32_t closes;
};

struct sm_decode_result {
    size_t size; /* decoded bytes; may be 0 at a block boundary */
    enum sm_decode_stop stop;
    uint64_t stored_bit; /* for SM_STOP_BLOCK and SM_STOP_RESTART; strictly increasing */
    struct sm_partial_crc partial_crc; /* at a restart point or the end, with `combine_crc` */
};

/* Sets `step` for a block that ends at input->offset. The end of input is SM_STOP_END, or EBADMSG
 * if `is_frame_open`. Otherwise the end of a frame or member is SM_STOP_RESTART if `can_restart`,
 * and any other block end is SM_STOP_BLOCK. Returns 0, or -1 with `err` filled. */
static inline int sm_report_block_end(struct sm_input_buffer *input, bool is_frame_open,
                                      bool can_restart, struct sm_decode_result *step,
                                      struct sm_error *err)
{
    int has_more = sm_input_has_more(input, err);

    step->stop = !has_more                       ? SM_STOP_END
                 : can_restart && !is_frame_open ? SM_STOP_RESTART
                                                 : SM_STOP_BLOCK;
    step->stored_bit = input->offset * 8;
    return !has_more && is_frame_open ? sm_input_fail_truncated(input, err) : MIN(has_more, 0);
}

struct sm_unit_search {
    uint64_t floor_bit;      /* a unit's start, at or before target_bit */
    uint64_t target_bit;     /* inside the file */
    uint64_t unit_size_bits; /* 1 for codecs with `every_restart` */
    uint64_t hint;           /* codec-specific; initially 0, and reused for the same floor_bit */
    uint64_t found_bit;      /* the result */
};

/* An entry of a file's embedded block index. Each but the first is a restart point. */
struct sm_block_entry {
    uint64_t start_bit;
    uint64_t decoded_size;
    uint8_t state; /* the one-byte snapshot that `start` needs for this block */
};

typedef SM_ARRAY(struct sm_block_entry) sm_block_list;

/* Returns whether the boundary at `bit` is indexed. `earlier_bit` is an earlier boundary of the
 * same kind, with no indexed one after it. */
static inline bool sm_is_indexed_boundary(uint64_t earlier_bit, uint64_t bit,
                                          uint64_t unit_size_bits)
{
    return bit / unit_size_bits > earlier_bit / unit_size_bits;
}

constexpr size_t SM_DECODER_STATE_MAX = 33 * SM_KIB;

struct sm_codec {
    const char *name;
    const char *extensions; /* as in ".gz .gzip" */
    bool splittable;        /* planning by size cuts it into more than one split */
    bool every_restart;     /* each restart point starts a unit, whatever the unit size */
    bool hadoop_splits;     /* Hadoop cuts it too, at the starts of units */
    bool small_units;       /* units are short, so each is verified before it is served */
    bool has_weak_magic;    /* `detect` only confirms the extension */

    /* Returns whether a file that starts with `head` (4 KiB, or all of it; never empty) may be of
     * this codec, complete or truncated. Null if the codec has no magic number. */
    bool (*detect)(struct sm_bytes head);

    /* Optional. Checks the file's trailer during planning; a truncated file is EBADMSG. It may set
     * `*codec` to a more specific codec. */
    int (*inspect)(struct sm_input_buffer *input, const struct sm_codec **codec,
                   struct sm_error *err);

    /* A decoder is `decoder_size` bytes. They start zeroed, except that a `variant` is copied to
     * the first member. It can be started any number of times, also after a failure. */
    size_t decoder_size;
    size_t uninitialized_size;      /* optional: this many of its last bytes are not zeroed */
    const void *variant;            /* optional, for operations that several codecs share */
    void (*release)(void *decoder); /* optional: frees what the decoder owns */
    size_t (*memory)(const void *decoder); /* bytes held now */

    /* Seeks `input` to `stored_bit` and prepares to decode from there: bit 0, a restart point, or
     * the block boundary at which `snapshot` was taken. */
    int (*start)(void *decoder, struct sm_input_buffer *input, uint64_t stored_bit,
                 struct sm_bytes snapshot, struct sm_error *err);

    /* Decodes up to `size` (> 0) bytes into `out`, stopping at the next block boundary, and fills
     * `step`. Corrupt data is EBADMSG. */
    int (*decode)(void *decoder, struct sm_input_buffer *input, void *out, size_t size,
                  struct sm_decode_result *step, struct sm_error *err);

    /* Optional. Right after SM_STOP_BLOCK, writes what `start` needs to go on from there, running
     * checksums included, and returns its size, from 1 to SM_DECODER_STATE_MAX. */
    size_t (*snapshot)(void *decoder, void *out);

    /* Optional alternative to `find`. Appends all blocks to `blocks` in order, without decoding. */
    int (*list)(struct sm_input_buffer *input, sm_block_list *blocks, struct sm_error *err);

    /* Optional; only codecs that have it, or `list`, report restart points. Without decoding the
     * preceding data, sets found_bit to the last certain unit start from floor_bit to target_bit.
     * Corruption is not an error here: it yields an earlier unit, and decoding reports it. */
    int (*find)(struct sm_input_buffer *input, struct sm_unit_search *search, struct sm_error *err);

    /* Optional. Returns the stream's CRC, initially 0, extended by the block CRC `part`. */
    uint32_t (*combine_crc)(uint32_t checksum_in, uint32_t part);
};

/* Calls codec->start with `*decoder`, which it first allocates if that is null. */
SM_MUST_USE int sm_codec_start(const struct sm_codec *codec, void **decoder,
                               struct sm_input_buffer *input, uint64_t stored_bit,
                               struct sm_bytes snapshot, struct sm_error *err);

/* `codec` may be null if `decoder` is. */
void sm_codec_free_decoder(const struct sm_codec *codec, void *decoder);

/* Adds a unit's `crc` to `*combined`, which restarts from 0 after each stream. Returns false if the
 * unit ends a stream whose stored checksum differs. */
static inline bool sm_codec_add_crc(const struct sm_codec *codec, uint32_t *combined,
                                    struct sm_partial_crc crc)
{
    uint32_t sum = codec->combine_crc ? codec->combine_crc(*combined, crc.part) : 0;

    *combined = crc.closes ? 0 : sum;
    return !codec->combine_crc || !crc.closes || sum == crc.whole;
}

/* Chooses a file's codec from its path and head (4 KiB, or all of it); `*codec` is null for a
 * plain file. Magic bytes decide, and the extension where a codec has none; with `hadoop`, only
 * Hadoop's extensions do. A file named as compressed that is neither that nor text is EBADMSG. */
SM_MUST_USE int sm_codec_choose(const char *path, struct sm_bytes head, bool hadoop,
                                const struct sm_codec **codec, struct sm_error *err);

/* Returns the length of a codec's extension at the end of `name`, or 0. */
size_t sm_measure_codec_extension(struct sm_bytes name);

/* Returns the codec with this `name`, or null: "gzip", "bgzf", "bzip2", "zstd", "xz", "xz-blocks",
 * "lz4", "lz4-legacy", "snappy-framed", "zip-deflate", or Hadoop's "deflate", "snappy",
 * "hadoop-lz4". */
const struct sm_codec *sm_codec_find_by_name(const char *name);

/* Decodes all of `stored` with `*decoder`, as for sm_codec_start, and appends the result to `out`.
 * Returns 0, or -1 with `err` filled: E2BIG for more than `limit` bytes, EBADMSG for corrupt data.
 */
SM_MUST_USE int sm_codec_decode_all(const struct sm_codec *codec, void **decoder,
                                    struct sm_bytes stored, size_t limit, struct sm_buffer *out,
                                    struct sm_error *err);
