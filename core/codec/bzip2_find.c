/* Finds a bzip2 block without decoding, by scanning backward for its magic number.
 *
 * The magic can occur inside a block in two ways. The symbol map can encode it and a plausible
 * header, so a magic within another's symbol map is rejected. Or it occurs by chance, once in 32
 * TiB, so it must be followed by a valid block header with a complete prefix code. Rejecting a true
 * block costs only time, as an earlier one is found. */
#include "codec/bzip2.h"

#include "codec/endian.h"

constexpr int EMPTY_STREAM_SIZE = 14;
constexpr int SYMBOLS_MAX = 900'000;
constexpr int CODE_BITS_MAX = 20;
constexpr int TABLES_MIN = 2;
constexpr int TABLES_MAX = 6;

/* The magic, CRC, a flag and the origin come before the symbol map, of up to 17 words. */
constexpr int ORIGIN_BITS = 24;
constexpr int MAP_START_BIT = SM_BZIP2_MAGIC_BITS + SM_BZIP2_CRC_BITS + 1 + ORIGIN_BITS;
constexpr int MAP_END_BIT_MAX = MAP_START_BIT + 17 * 16;

/* Each window is read with the context that its candidates need on both sides. 18,002 selectors of
 * up to 6 bits and six tables fit in AFTER_SIZE. */
constexpr size_t WINDOW_SIZE = 128 * SM_KIB;
constexpr int BEFORE_SIZE = howmany(MAP_END_BIT_MAX, 8);
constexpr size_t AFTER_SIZE = 24 * SM_KIB;

/* Above the largest block, of SYMBOLS_MAX codes of CODE_BITS_MAX. */
constexpr size_t SCAN_SIZE_MAX = 3 * SM_MIB;

/* Wherever a magic lies, it covers one of the byte pairs that start every STRIDE_BITS. */
constexpr unsigned STRIDE_BITS = 32;

struct scan {
    uint8_t pairs[(UINT16_MAX + 1) / NBBY]; /* bitmap of the byte pairs that a magic can cover */
    uint8_t bytes[BEFORE_SIZE + WINDOW_SIZE + AFTER_SIZE];
    size_t size;
};

static bool read_magic(struct sm_bits *bits)
{
    return sm_bits_read(bits, SM_BZIP2_MAGIC_BITS) == SM_BZIP2_BLOCK_MAGIC;
}

/* Returns the number of byte values in use. */
static unsigned read_symbol_map(struct sm_bits *bits)
{
    unsigned count = 0;

    for (int words = __builtin_popcountll(sm_bits_read(bits, 16)); words > 0; words--)
        count += (unsigned)__builtin_popcountll(sm_bits_read(bits, 16));
    return count;
}

static bool is_in_symbol_map(const struct scan *scan, size_t bit)
{
    for (size_t start = bit - MIN(bit, MAP_END_BIT_MAX); start < bit; start++) {
        struct sm_bits bits = {scan->bytes, scan->size, start};

        if (!read_magic(&bits))
            continue;
        bits.bit = start + MAP_START_BIT;
        read_symbol_map(&bits);
        if (bit < bits.bit)
            return true;
    }
    return false;
}

/* Returns the selector, or `table_count` if it is out of range. */
static uint64_t read_selector(struct sm_bits *bits, uint64_t table_count)
{
    uint64_t selector = 0;

    while (selector < table_count && sm_bits_read(bits, 1))
        selector++;
    return selector;
}

/* Encoders may leave a table that they never use incomplete. */
static bool read_table(struct sm_bits *bits, unsigned symbol_count, bool used)
{
    uint64_t length = sm_bits_read(bits, 5);
    uint32_t code_space = 0;

    while (symbol_count > 0 && length >= 1 && length <= CODE_BITS_MAX) {
        if (sm_bits_read(bits, 1)) {
            length = sm_bits_read(bits, 1) ? length - 1 : length + 1;
        } else {
            code_space += 1U << (CODE_BITS_MAX - length);
            symbol_count--;
        }
    }
    return symbol_count == 0 && (!used || code_space == 1U << CODE_BITS_MAX);
}

static bool is_block_header(struct sm_bits bits)
{
    if (!read_magic(&bits))
        return false;
    bits.bit += SM_BZIP2_CRC_BITS + 1;
    uint64_t origin = sm_bits_read(&bits, ORIGIN_BITS);
    unsigned byte_count = read_symbol_map(&bits);
    uint64_t table_count = sm_bits_read(&bits, 3);
    uint64_t selector_count = sm_bits_read(&bits, 15);
    uint64_t first_table = read_selector(&bits, table_count);
    bool valid = origin < SYMBOLS_MAX && byte_count > 0 && table_count >= TABLES_MIN &&
                 table_count <= TABLES_MAX && selector_count > 0 && first_table < table_count;

    for (uint64_t i = 1; valid && i < selector_count; i++)
        valid = read_selector(&bits, table_count) < table_count;
    /* Two run symbols replace the first byte value, and one more symbol ends the block. */
    for (uint64_t i = 0; valid && i < table_count; i++)
        valid = read_table(&bits, byte_count + 2, i == first_table);
    return valid && bits.bit <= bits.size * 8;
}

/* Returns the start of the last block in (`low_bit`, `high_bit`] of scan->bytes, or 0. */
static size_t find_last_block(const struct scan *scan, size_t low_bit, size_t high_bit)
{
    for (size_t pair_bit = howmany(high_bit, STRIDE_BITS) * STRIDE_BITS; pair_bit > low_bit;
         pair_bit -= STRIDE_BITS) {
        if (isclr(scan->pairs, sm_load_big_endian(scan->bytes + pair_bit / 8, 2)))
            continue;
        for (size_t bit = MIN(pair_bit, high_bit); bit > MAX(pair_bit - STRIDE_BITS, low_bit);
             bit--)
            if (is_block_header((struct sm_bits){scan->bytes, scan->size, bit}) &&
                !is_in_symbol_map(scan, bit))
                return bit;
    }
    return 0;
}

static int scan_backward(struct scan *scan, struct sm_input_buffer *input, uint64_t low_bit,
                         struct sm_unit_search *search, struct sm_error *err)
{
    for (unsigned skipped = 0; skipped < STRIDE_BITS; skipped++) {
        uint16_t pair = (uint16_t)(SM_BZIP2_BLOCK_MAGIC >> (SM_BZIP2_MAGIC_BITS - 16 - skipped));
        scan->pairs[pair / NBBY] |= (uint8_t)(1U << pair % NBBY);
    }
    for (uint64_t to_bit = search->target_bit; to_bit > low_bit;) {
        uint64_t from_bit = to_bit - MIN(to_bit - low_bit, 8 * WINDOW_SIZE);
        uint64_t offset = from_bit / 8 - MIN(from_bit / 8, BEFORE_SIZE);
        ssize_t count =
            sm_input_peek(input, scan->bytes, to_bit / 8 + AFTER_SIZE - offset, offset, err);

        if (count < 0)
            return -1;
        scan->size = (size_t)count;
        size_t bit = find_last_block(scan, from_bit - offset * 8, to_bit - offset * 8);
        if (bit) {
            search->found_bit = offset * 8 + bit;
            break;
        }
        to_bit = from_bit;
    }
    return 0;
}

/* Moves the hint to the first stream that has a block, unless that lies beyond the target. */
static int skip_empty_streams(struct sm_input_buffer *input, struct sm_unit_search *search,
                              struct sm_error *err)
{
    for (; search->hint * 8 < search->target_bit; search->hint += EMPTY_STREAM_SIZE) {
        uint8_t stream[EMPTY_STREAM_SIZE];
        ssize_t count = sm_input_peek(input, stream, sizeof stream, search->hint, err);

        if (count < 0)
            return -1;
        struct sm_bits bits = {stream, (size_t)count, 8 * SM_BZIP2_HEADER_SIZE};
        if (sm_bits_read(&bits, SM_BZIP2_MAGIC_BITS) != SM_BZIP2_END_MAGIC)
            break;
    }
    return 0;
}

int sm_bzip2_find(struct sm_input_buffer *input, struct sm_unit_search *search,
                  struct sm_error *err)
{
    uint64_t low_bit = search->floor_bit;

    search->found_bit = search->floor_bit;
    if (search->floor_bit == 0) {
        /* The first block is not a restart point: it belongs to the unit at bit 0. */
        if (skip_empty_streams(input, search, err) < 0)
            return -1;
        low_bit = (search->hint + SM_BZIP2_HEADER_SIZE) * 8;
    }
    if (search->target_bit > low_bit + 8 * SCAN_SIZE_MAX)
        low_bit = search->target_bit - 8 * SCAN_SIZE_MAX;

    SM_AUTO_FREE struct scan *scan = sm_new(1, sizeof *scan, err);
    return scan ? scan_backward(scan, input, low_bit, search, err) : -1;
}
