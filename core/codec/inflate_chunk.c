#include "codec/inflate_chunk.h"

#include "codec/endian.h"

#include <isa-l/crc.h>
#include <pthread.h>

/* A dynamic block starts with BFINAL (1 bit), BTYPE (2), HLIT (5), HDIST (5) and HCLEN (4), and
 * then up to 19 lengths of 3 bits, which define the code-length code (RFC 1951, 3.2.7). */
constexpr unsigned COUNTS_BITS = 17;
constexpr unsigned MAX_LENGTH_COUNT = 19;

/* The search tests this many start bits at once, for which it loads up to HEADER_SIZE bytes. */
constexpr unsigned SEARCH_STEP_BITS = 48;
constexpr size_t HEADER_SIZE = 24;

/* A failed trial decode is charged its output plus this many bytes, for building its tables. */
constexpr size_t TRIAL_COST = SM_KIB;

/* A chunk has at most one block for this many bytes of capacity. */
constexpr size_t CAPACITY_PER_BLOCK = 256;

static struct sm_inflate_snapshot initial_states[2];
static pthread_once_t initial_states_once = PTHREAD_ONCE_INIT;

static void create_initial_states()
{
    initial_states[0].member.open = initial_states[1].member.open = true;
    for (size_t i = 0; i < SM_INFLATE_WINDOW_SIZE; i++) {
        initial_states[0].window[i] = (uint8_t)i;
        initial_states[1].window[i] = (uint8_t)(i + 1 + (i >> 8));
    }
}

static uint32_t skip_checksum(uint32_t checksum, const uint8_t *, uint64_t)
{
    return checksum;
}

static const struct sm_deflate_wrapper no_wrapper = {.checksum = skip_checksum};

size_t sm_inflate_chunk_get_memory(size_t capacity)
{
    return sizeof(struct sm_inflate_chunk) + 2 * capacity +
           capacity / CAPACITY_PER_BLOCK * sizeof(struct sm_chunk_block);
}

/* Returns at least 57 bits, from bit `index` of `data`. */
static uint64_t load_bits(const uint8_t *data, unsigned index)
{
    return sm_load_little_endian_64(data + index / 8, sizeof(uint64_t)) >> index % 8;
}

/* Sets bit i of the result if a header at bit i of `bits` has BTYPE 2, and HLIT and HDIST < 30. */
static uint64_t match_dynamic_headers(uint64_t bits)
{
    uint64_t four_ones = bits & bits >> 1 & bits >> 2 & bits >> 3;

    return ~(bits >> 1) & bits >> 2 & ~(four_ones >> 4) & ~(four_ones >> 9);
}

/* Returns whether the code-length code of the header at bit `index` has a Kraft sum of 1. */
static bool has_complete_code(const uint8_t *data, unsigned index)
{
    static const uint8_t weights[] = {0, 64, 32, 16, 8, 4, 2, 1};
    uint64_t length_count = 4 + (load_bits(data, index + COUNTS_BITS - 4) & 15);
    uint64_t lengths = load_bits(data, index + COUNTS_BITS) & ((1ULL << 3 * length_count) - 1);
    unsigned sum = 0;

#pragma GCC unroll 19
    for (unsigned i = 0; i < MAX_LENGTH_COUNT; i++)
        sum += weights[lengths >> 3 * i & 7];
    return sum == 128;
}

/* Returns HEADER_SIZE bytes from the byte of `stored_bit`, or null at the end or on an error. */
static const uint8_t *read_header(struct sm_input_buffer *input, uint64_t stored_bit)
{
    struct sm_error err;

    sm_input_seek(input, stored_bit / 8);
    return sm_input_require(input, HEADER_SIZE, &err) < 0 ? nullptr : input->data;
}

/* Returns the first plausible start of a non-final dynamic block from `bit`, or `end_bit`. */
static uint64_t find_candidate(struct sm_input_buffer *input, uint64_t bit, uint64_t end_bit)
{
    for (const uint8_t *data = nullptr; bit < end_bit && (data = read_header(input, bit));) {
        uint64_t base_bit = bit / 8 * 8;
        uint64_t bits = load_bits(data, 0);
        uint64_t matches =
            ~bits & match_dynamic_headers(bits) & ((1ULL << SEARCH_STEP_BITS) - (1ULL << bit % 8));

        for (; matches; matches &= matches - 1) {
            unsigned index = (unsigned)__builtin_ctzll(matches);
            if (has_complete_code(data, index))
                return MIN(base_bit + index, end_bit);
        }
        bit = base_bit + SEARCH_STEP_BITS;
    }
    return end_bit;
}

static int start_inflater(struct sm_inflate_chunk *chunk, struct sm_input_buffer *input,
                          const struct sm_inflate_snapshot *state)
{
    struct sm_error err;

    return sm_inflate_start(&chunk->inflater, input, chunk->start_bit,
                            (struct sm_bytes){(const char *)state, sizeof *state}, &err);
}

/* Decodes from chunk->start_bit with the first window, and records the blocks up to the last one
 * that a dynamic block follows. An error discards them all. Returns the decoded size. */
static size_t decode_first_output(struct sm_inflate_chunk *chunk, struct sm_input_buffer *input,
                                  uint64_t end_bit)
{
    /* Empty blocks produce no output, so the input has a limit of its own. */
    uint64_t limit_bit = end_bit + chunk->capacity * 8;
    size_t usable_count = 0;
    size_t size = 0;
    struct sm_error err;

    if (start_inflater(chunk, input, &initial_states[0]) < 0)
        return 0;
    while (size < chunk->capacity && chunk->blocks.count < chunk->capacity / CAPACITY_PER_BLOCK) {
        struct sm_decode_result step;
        int result = sm_inflate_decode(&chunk->inflater, input, chunk->outputs[0] + size,
                                       chunk->capacity - size, &step, &err);
        size += step.size;
        if (result < 0)
            usable_count = 0;
        if (result < 0 || step.stop != SM_STOP_BLOCK || step.stored_bit > limit_bit ||
            SM_PUSH(chunk->blocks, &err,
                    (struct sm_chunk_block){.end_bit = step.stored_bit, .end_offset = size}) < 0)
            break;

        uint64_t input_offset = input->offset;
        const uint8_t *header = read_header(input, step.stored_bit);
        if (!header)
            break;
        uint64_t bits = load_bits(header, step.stored_bit % 8);
        bool is_dynamic =
            match_dynamic_headers(bits) & 1 && has_complete_code(header, step.stored_bit % 8);
        sm_input_seek(input, input_offset);
        if (is_dynamic)
            usable_count = chunk->blocks.count;
        if (bits & 1 || (is_dynamic && step.stored_bit >= end_bit))
            break;
    }
    chunk->blocks.count = usable_count;
    return size;
}

/* Decodes with the second window, until the outputs agree for a whole window. Returns 0 or -1. */
static int decode_second_output(struct sm_inflate_chunk *chunk, struct sm_input_buffer *input)
{
    size_t total_size = sm_inflate_chunk_get_last_block(chunk).end_offset;
    size_t size = 0;
    struct sm_error err;

    if (start_inflater(chunk, input, &initial_states[1]) < 0)
        return -1;
    while (size < total_size) {
        struct sm_decode_result step;
        if (sm_inflate_decode(&chunk->inflater, input, chunk->outputs[1] + size, total_size - size,
                              &step, &err) < 0)
            return -1;
        size += step.size;
        if (size >= SM_INFLATE_WINDOW_SIZE &&
            memcmp(chunk->outputs[0] + size - SM_INFLATE_WINDOW_SIZE,
                   chunk->outputs[1] + size - SM_INFLATE_WINDOW_SIZE, SM_INFLATE_WINDOW_SIZE) == 0)
            break;
    }
    chunk->unresolved_size = size;
    return 0;
}

void sm_inflate_chunk_speculate(struct sm_inflate_chunk *chunk, struct sm_input_buffer *input,
                                uint64_t from, uint64_t to)
{
    uint64_t next_bit = from * 8;

    pthread_once(&initial_states_once, create_initial_states);
    chunk->inflater.wrapper = &no_wrapper;
    chunk->blocks.count = 0;
    for (size_t cost = 0; !chunk->blocks.count; next_bit = chunk->start_bit + 1) {
        if (cost >= chunk->capacity ||
            (chunk->start_bit = find_candidate(input, next_bit, to * 8)) == to * 8)
            return;
        cost += TRIAL_COST + decode_first_output(chunk, input, to * 8);
    }
    if (decode_second_output(chunk, input) < 0)
        chunk->blocks.count = 0;
}

void sm_inflate_chunk_set_window(struct sm_inflate_chunk *chunk, const uint8_t *window)
{
    for (size_t i = 0; i < 256; i++)
        chunk->substitutions[i] = (uint8_t)i;
    memcpy(chunk->substitutions + 256, window, SM_INFLATE_WINDOW_SIZE);
}

/* Returns the index in `substitutions` for a byte of the first output and that of the second. They
 * differ by more than 128 only if the file changed between the two decodes. */
static uint16_t get_substitution_index(uint8_t first, uint8_t second)
{
    uint8_t difference = (uint8_t)(second - first);

    return (uint16_t)(MIN(difference, (uint8_t)128) << 8 | first);
}

/* `output` starts as a copy of the first output from `offset`. Resolves `size` bytes of it. The
 * indexes are computed in groups of a fixed size, which the compiler vectorizes. */
static void substitute_bytes(const struct sm_inflate_chunk *chunk, size_t offset, size_t size,
                             uint8_t *restrict output)
{
    constexpr size_t GROUP_SIZE = 128;
    const uint8_t *second = chunk->outputs[1] + offset;

    size = MIN(size, chunk->unresolved_size - MIN(offset, chunk->unresolved_size));
    for (; size >= GROUP_SIZE; size -= GROUP_SIZE, output += GROUP_SIZE, second += GROUP_SIZE) {
        uint16_t indexes[GROUP_SIZE];
        uint16_t index_union = 0;

        for (size_t i = 0; i < GROUP_SIZE; i++)
            index_union |= indexes[i] = get_substitution_index(output[i], second[i]);
        if (index_union < 256)
            continue;
#pragma GCC unroll 16
        for (size_t i = 0; i < GROUP_SIZE; i++)
            output[i] = chunk->substitutions[indexes[i]];
    }
    for (size_t i = 0; i < size; i++)
        output[i] = chunk->substitutions[get_substitution_index(output[i], second[i])];
}

void sm_inflate_chunk_get_window(const struct sm_inflate_chunk *chunk, size_t offset,
                                 uint8_t *window)
{
    size_t own_size = MIN(offset, SM_INFLATE_WINDOW_SIZE);
    size_t inherited_size = SM_INFLATE_WINDOW_SIZE - own_size;

    memcpy(window, chunk->substitutions + 256 + own_size, inherited_size);
    memcpy(window + inherited_size, chunk->outputs[0] + offset - own_size, own_size);
    substitute_bytes(chunk, offset - own_size, own_size, window + inherited_size);
}

void sm_inflate_chunk_resolve(struct sm_inflate_chunk *chunk)
{
    size_t offset = 0;
    uint32_t crc = 0;

    for (size_t i = 0; i < chunk->blocks.count; i++) {
        struct sm_chunk_block *block = &chunk->blocks.items[i];
        uint8_t *output = chunk->outputs[0] + offset;

        substitute_bytes(chunk, offset, block->end_offset - offset, output);
        block->crc = crc = crc32_gzip_refl(crc, output, block->end_offset - offset);
        offset = block->end_offset;
    }
    chunk->unresolved_size = 0;
}
