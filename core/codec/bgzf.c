/* BGZF: gzip members of at most 64 KiB, each with its stored size in its header. Ordinary members
 * may come between or after them. A file must not end in a BGZF member that holds data, since a
 * killed writer leaves complete members and omits only the empty end-of-file member.
 *
 * A member that stores BGZF data uncompressed contains false headers. But any 64 KiB of BGZF also
 * contains a true header. So `find` follows the size chain from every header in 64 KiB, and accepts
 * an offset only if all surviving chains converge on it. */
#include "base/bgzf.h"
#include "codec/endian.h"
#include "codec/inflate.h"
#include "codec/registry.h"

#include <isa-l/crc.h>

constexpr size_t MEMBER_MAX = SM_BGZF_MAX_MEMBER_SIZE;
constexpr int GZIP_MEMBER_MIN = 20;

/* Three windows: chains start in the first, false ones break in the second, and the rest converge
 * in the third. */
constexpr size_t SWEEP_SIZE = 3 * MEMBER_MAX;

static bool bgzf_detect(struct sm_bytes head)
{
    return sm_bgzf_get_member_size(head.data, head.size) > 0;
}

/* Returns whether the buffered bytes, which extend to the end of the file, start with a truncated
 * member, or with a non-empty member that leaves too few bytes for another. */
static bool is_unfinished(const struct sm_input_buffer *input)
{
    size_t size = sm_bgzf_get_member_size(input->data, input->size);

    return size >= SM_BGZF_END_SIZE && size + GZIP_MEMBER_MIN > input->size &&
           (size > input->size || sm_load_little_endian(input->data + size - 4, 4) != 0);
}

static int seek_tail(struct sm_input_buffer *input, size_t size, struct sm_error *err)
{
    sm_input_seek(input, input->stored_size - MIN(size, input->stored_size));
    return sm_input_fill(input, size, err);
}

static int bgzf_inspect(struct sm_input_buffer *input, const struct sm_codec **,
                        struct sm_error *err)
{
    if (seek_tail(input, SM_BGZF_END_SIZE, err) < 0)
        return -1;
    if (sm_bgzf_get_member_size(input->data, input->size) == SM_BGZF_END_SIZE &&
        !is_unfinished(input))
        return 0;
    if (seek_tail(input, MEMBER_MAX + GZIP_MEMBER_MIN, err) < 0)
        return -1;
    for (; input->size; sm_input_consume(input, 1))
        if (is_unfinished(input))
            return sm_input_fail(input, input->stored_size,
                                 "the BGZF end block is missing, so the file is truncated or still "
                                 "being written; if you know it to be whole, add the block with "
                                 "`bgzip </dev/null >>FILE`",
                                 err);
    return 0;
}

static int read_header(struct sm_input_buffer *input, struct sm_gzip_member *member,
                       struct sm_error *err)
{
    if (sm_input_fill(input, SM_BGZF_HEADER_SIZE, err) < 0)
        return -1;
    size_t size = sm_bgzf_get_member_size(input->data, input->size);
    if (size)
        member->stated_end = input->offset + size;
    return sm_gzip_wrapper.read_header(input, member, err);
}

/* A wrong size must fail here, or `find` and the decoder would disagree about the members. */
static int read_trailer(struct sm_input_buffer *input, const struct sm_gzip_member *member,
                        struct sm_error *err)
{
    if (member->stated_end && member->stated_end != input->offset + SM_BGZF_TRAILER_SIZE)
        return sm_input_fail(input, input->offset, "the BGZF block's size is wrong", err);
    return sm_gzip_wrapper.read_trailer(input, member, err);
}

struct sweep {
    uint8_t bytes[SWEEP_SIZE + SM_BGZF_HEADER_SIZE];
    uint8_t reached[SWEEP_SIZE / NBBY];
};

/* Returns the offset of the only header in the last window that chains reach; 0 for none or
 * several. */
static size_t follow_chains(struct sweep *sweep, size_t sweep_size)
{
    const uint8_t *end = sweep->bytes + MIN(sweep_size, SWEEP_SIZE);
    size_t arrival = 0;

    for (const uint8_t *header = sweep->bytes;
         (header = memchr(header, SM_GZIP_MAGIC[0], (size_t)(end - header))); header++) {
        size_t at = (size_t)(header - sweep->bytes);
        size_t size = sm_bgzf_get_member_size(header, sweep_size - at);

        if (size == 0 || (at >= MEMBER_MAX && isclr(sweep->reached, at)))
            continue;
        if (at < SWEEP_SIZE - MEMBER_MAX)
            sweep->reached[(at + size) / NBBY] |= (uint8_t)(1U << (at + size) % NBBY);
        else if (arrival)
            return 0;
        else
            arrival = at;
    }
    return arrival;
}

/* Moves `member_offset` to a member that starts shortly before `limit`, if one is certain. */
static int sync_to_member(struct sm_input_buffer *input, uint64_t limit, uint64_t *member_offset,
                          struct sm_error *err)
{
    SM_AUTO_FREE struct sweep *sweep = sm_new(1, sizeof *sweep, err);
    uint64_t from = limit - SWEEP_SIZE;
    ssize_t count = sweep ? sm_input_peek(input, sweep->bytes, sizeof sweep->bytes, from, err) : -1;

    if (count < 0)
        return -1;
    size_t arrival = follow_chains(sweep, (size_t)count);
    if (arrival)
        *member_offset = from + arrival;
    return 0;
}

static int bgzf_find(struct sm_input_buffer *input, struct sm_unit_search *search,
                     struct sm_error *err)
{
    /* The first member after this multiple of the unit size is indexed, and starts by the
     * target. */
    uint64_t safe_bit = search->target_bit - MIN(search->target_bit, 8 * MEMBER_MAX);
    uint64_t aligned_offset = (safe_bit - safe_bit % search->unit_size_bits) / 8;
    uint64_t offset = search->floor_bit / 8;

    search->found_bit = search->floor_bit;
    if (aligned_offset > offset + SWEEP_SIZE &&
        sync_to_member(input, aligned_offset, &offset, err) < 0)
        return -1;
    for (uint64_t earlier = offset; offset * 8 <= search->target_bit;) {
        uint8_t header[SM_BGZF_HEADER_SIZE];
        ssize_t count = sm_input_peek(input, header, sizeof header, offset, err);

        if (count < 0)
            return -1;
        if (count < SM_BGZF_HEADER_SIZE || !SM_MATCHES_MAGIC(header, sizeof header, SM_GZIP_MAGIC))
            break;
        if (sm_is_indexed_boundary(earlier * 8, offset * 8, search->unit_size_bits))
            search->found_bit = offset * 8;
        earlier = offset;
        offset += sm_bgzf_get_member_size(header, sizeof header);
        if (offset == earlier)
            break; /* only decoding finds the end of an ordinary member */
    }
    return 0;
}

const struct sm_codec sm_codec_bgzf = {
    .name = "bgzf",
    .extensions = SM_GZIP_EXTENSIONS,
    .small_units = true,
    .detect = bgzf_detect,
    .inspect = bgzf_inspect,
    .variant = &(const struct sm_deflate_wrapper){read_header, read_trailer, crc32_gzip_refl,
                                                  .has_restart_points = true},
    SM_INFLATE_CALLS,
    .find = bgzf_find,
};
