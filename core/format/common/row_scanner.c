/* Each 64-byte block is converted to one bit mask per special byte. A prefix XOR of the quote
 * mask marks the quoted bytes, which is exact if every opening quote is at a field's start or
 * doubles the previous quote. The first quote that is neither is a stray quote: it is cleared from
 * the mask, and the XOR is recomputed. So the worst case, all stray quotes, costs a few cycles per
 * byte. */
#include "format/common/row_scanner.h"

#include "format/common/simd_masks.h"

#include <stdckdint.h>

/* Bit i of the result is the XOR of bits 0 to i. */
typedef uint64_t prefix_xor_function(uint64_t bits);

struct simd_ops {
    sm_match_function *match;
    prefix_xor_function *prefix_xor;
    char cr, quote, apostrophe, backslash;
    bool is_listing;
    uint32_t *list;
};

/* State carried to the next block. All but `quoted` are 0 or 1, and describe its first byte. */
struct carry {
    uint64_t quoted; /* all ones inside quotes */
    uint64_t field_start;
    uint64_t after_quote;
    uint64_t after_backslash;
    uint64_t escaped;
    uint64_t row_start;
    uint64_t blank_cr; /* it follows a CR that began its row */
};

struct row_ends {
    uint64_t all;
    uint64_t counted;
    uint64_t anomalies;
    uint64_t strays; /* quotes that are text */
};

/* Returns the mask of field starts. The addition's carry propagates each start over leading
 * spaces. */
SM_ALWAYS_INLINE uint64_t find_field_starts(uint64_t field_ends, uint64_t spaces,
                                            struct carry *carry)
{
    uint64_t starts = field_ends << 1 | carry->field_start;
    uint64_t sum = 0;

    carry->field_start = field_ends >> 63 | ckd_add(&sum, spaces, starts & spaces);
    return starts | (sum ^ spaces);
}

/* Returns the mask of quoted bytes, and moves stray quotes from `*quotes` to `*strays`. */
SM_ALWAYS_INLINE uint64_t find_quoted_mask(uint64_t *quotes, uint64_t field_starts,
                                           uint64_t *strays, const struct carry *carry,
                                           struct simd_ops ops)
{
    for (;;) {
        uint64_t quoted = ops.prefix_xor(*quotes) ^ carry->quoted;
        uint64_t found = *quotes & quoted & ~(field_starts | *quotes << 1 | carry->after_quote);

        if (__builtin_expect(!found, 1))
            return quoted;
        *strays |= found & -found;
        *quotes ^= found & -found;
    }
}

SM_ALWAYS_INLINE uint64_t find_backslash_anomalies(uint64_t backslashes, uint64_t quotes,
                                                   uint64_t ends, unsigned anomaly_mask,
                                                   struct carry *carry)
{
    if (__builtin_expect(!(backslashes | carry->after_backslash), 1))
        return 0;

    uint64_t after = backslashes << 1 | carry->after_backslash;
    carry->after_backslash = backslashes >> 63;
    return after & ((anomaly_mask & SM_BACKSLASH_QUOTE ? quotes : 0) |
                    (anomaly_mask & SM_BACKSLASH_END ? ends : 0));
}

/* Reads one byte past the block, to tell a lone CR from the start of a CRLF. */
SM_ALWAYS_INLINE struct row_ends find_row_ends(const char *block, struct sm_row_rules rules,
                                               struct carry *carry, struct simd_ops ops)
{
    struct sm_quoting quoting = rules.quoting;
    struct row_ends found = {};
    uint64_t lf = ops.match(block, '\n');
    uint64_t cr =
        rules.cr_ends || rules.skip_blanks || rules.anomaly_mask ? ops.match(block, ops.cr) : 0;
    uint64_t ends = lf;
    uint64_t escaped =
        quoting.escape == SM_NO_BYTE
            ? 0
            : sm_find_escaped(ops.match(block, (char)quoting.escape), &carry->escaped);
    uint64_t masked = quoting.escape_needs_quotes ? 0 : escaped;

    if (rules.cr_ends)
        ends |= cr & ~(lf >> 1 | (uint64_t)(block[SM_BLOCK_SIZE] == '\n') << 63);
    ends &= ~masked;
    if (quoting.quote != SM_NO_BYTE || rules.anomaly_mask) {
        uint64_t field_ends = ends | (ops.match(block, rules.separator) & ~masked);
        uint64_t starts =
            find_field_starts(field_ends, quoting.skips_spaces ? ops.match(block, ' ') : 0, carry);
        uint64_t quotes = quoting.quote == SM_NO_BYTE ? 0 : ops.match(block, ops.quote) & ~escaped;
        uint64_t quoted = find_quoted_mask(&quotes, starts, &found.strays, carry, ops);

        if (rules.anomaly_mask) {
            found.anomalies = (quotes << 1 | carry->after_quote) & ~(field_ends | quotes | cr);
            if (quoting.quote != '"')
                found.anomalies |= ops.match(block, '"') & starts;
            if (rules.anomaly_mask & SM_APOSTROPHE)
                found.anomalies |= ops.match(block, ops.apostrophe) & starts;
            found.anomalies &= ~quoted;
            if (__builtin_expect(rules.anomaly_mask & SM_QUOTED_END, 0))
                found.anomalies |= ends & quoted;
            found.anomalies |= find_backslash_anomalies(ops.match(block, ops.backslash), quotes,
                                                        ends & ~quoted, rules.anomaly_mask, carry);
        }
        carry->quoted = -(quoted >> 63);
        carry->after_quote = quotes >> 63;
        ends &= ~quoted;
    }
    found.all = found.counted = ends;
    if (!rules.skip_blanks)
        return found;

    uint64_t starts = ends << 1 | carry->row_start;
    found.counted &= ~starts;
    carry->row_start = ends >> 63;
    if ((cr & starts) | carry->blank_cr) {
        found.counted &= ~(lf & ((cr & starts) << 1 | carry->blank_cr));
        carry->blank_cr = (cr & starts) >> 63;
    }
    return found;
}

/* Scans the final partial block. Padding it with LF keeps a final CR from counting as a complete
 * terminator. */
SM_ALWAYS_INLINE struct row_ends find_last_row_ends(struct sm_bytes rest, struct sm_row_rules rules,
                                                    struct carry *carry, struct simd_ops ops)
{
    char block[SM_BLOCK_SIZE + 1];
    uint64_t present = UINT64_MAX >> (SM_BLOCK_SIZE - rest.size);

    memset(block, '\n', sizeof block);
    memcpy(block, rest.data, rest.size);
    struct row_ends ends = find_row_ends(block, rules, carry, ops);
    ends.all &= present;
    ends.counted &= present;
    return ends;
}

/* Returns the bit of the first of `strays`, in the block at `at`, that only spaces separate from
 * its field's start; or 0. */
static uint64_t find_space_prefixed_quote(const char *text, size_t at, uint64_t strays,
                                          char separator)
{
    for (; strays; strays &= strays - 1) {
        const char *quote = text + at + __builtin_ctzll(strays);
        const char *start = quote;

        while (start > text && start[-1] == ' ')
            start--;
        if (start < quote &&
            (start == text || start[-1] == separator || start[-1] == '\n' || start[-1] == '\r'))
            return strays & -strays;
    }
    return 0;
}

/* Most blocks end at most two rows, so storing two offsets unconditionally saves a branch. */
SM_ALWAYS_INLINE void store_row_ends(uint32_t *list, uint64_t ends, size_t at)
{
    do {
        for (int i = 0; i < 2; i++, ends &= ends - 1)
            *list++ = (uint32_t)at + (uint32_t)__builtin_ctzll(ends | UINT64_C(1) << 63) + 1;
    } while (ends);
}

SM_ALWAYS_INLINE size_t scan_blocks(struct sm_bytes text, struct sm_row_rules rules,
                                    uint64_t max_rows, uint64_t *count, struct simd_ops ops)
{
    struct carry carry = {.field_start = 1, .row_start = 1};
    uint64_t remaining = max_rows;
    size_t skipped = 0;

    for (size_t at = 0; at < text.size && max_rows; at += SM_BLOCK_SIZE) {
        struct sm_bytes rest = {text.data + at, text.size - at};
        struct row_ends ends = __builtin_expect(rest.size > SM_BLOCK_SIZE, 1)
                                   ? find_row_ends(rest.data, rules, &carry, ops)
                                   : find_last_row_ends(rest, rules, &carry, ops);

        if (__builtin_expect(rules.anomaly_mask && (ends.anomalies | ends.strays), 0)) {
            uint64_t anomalies = ends.anomalies | find_space_prefixed_quote(
                                                      text.data, at, ends.strays, rules.separator);

            ends.all &= (anomalies & -anomalies) - 1;
            ends.counted &= ends.all;
            text.size = anomalies ? 0 : text.size;
        }

        if (ops.is_listing)
            store_row_ends(ops.list + (max_rows - remaining), ends.counted, at);

        uint64_t found = (uint64_t)__builtin_popcountll(ends.counted);
        if (found >= remaining) {
            while (--remaining)
                ends.counted &= ends.counted - 1;
            skipped = at + (size_t)__builtin_ctzll(ends.counted) + 1;
            break;
        }
        remaining -= found;
        size_t block_skipped = at + SM_BLOCK_SIZE - (size_t)__builtin_clzll(ends.all | 1);
        skipped = ends.all ? block_skipped : skipped;
    }
    *count += max_rows - remaining;
    return skipped;
}

/* Specializes scan_blocks for plain lines and standard CSV, so that the compiler removes the
 * unused cases. */
SM_ALWAYS_INLINE size_t scan_rows(struct sm_bytes text, const struct sm_row_rules *rules,
                                  uint64_t max_rows, uint64_t *count, struct simd_ops ops)
{
    /* Volatile, because GCC would rebuild the vectors of constants for every block. */
    static const volatile char constants[] = "\r'\\";
    const struct sm_quoting *quoting = &rules->quoting;

    ops.cr = constants[0];
    ops.apostrophe = constants[1];
    ops.backslash = constants[2];
    ops.quote = (char)*(const volatile int *)&quoting->quote;
    if (quoting->escape != SM_NO_BYTE || quoting->skips_spaces || rules->cr_ends)
        return scan_blocks(text, *rules, max_rows, count, ops);
    if (quoting->quote == SM_NO_BYTE && !rules->skip_blanks && !rules->anomaly_mask)
        return scan_blocks(text, (struct sm_row_rules){.quoting = SM_NO_QUOTING}, max_rows, count,
                           ops);
    if (quoting->quote != '"' || !rules->anomaly_mask)
        return scan_blocks(text, *rules, max_rows, count, ops);

    struct sm_row_rules standard = {{.quote = '"', .escape = SM_NO_BYTE},
                                    rules->separator,
                                    false,
                                    true,
                                    rules->anomaly_mask | SM_ODD_QUOTE};
    if (rules->skip_blanks)
        return scan_blocks(text, standard, max_rows, count, ops);
    standard.skip_blanks = false;
    return scan_blocks(text, standard, max_rows, count, ops);
}

size_t sm_skip_rows_portable(struct sm_bytes text, const struct sm_row_rules *rules,
                             uint64_t max_rows, uint64_t *count)
{
    return scan_rows(
        text, rules, max_rows, count,
        (struct simd_ops){.match = sm_match_words, .prefix_xor = sm_compute_prefix_xor});
}

#ifdef __x86_64__
#define SIMD_TARGET [[gnu::target("avx2,bmi,lzcnt,pclmul,popcnt")]]

/* A carry-less multiplication by all ones is a prefix XOR. */
SIMD_TARGET SM_ALWAYS_INLINE uint64_t multiply_by_ones(uint64_t bits)
{
    return (uint64_t)_mm_cvtsi128_si64(
        _mm_clmulepi64_si128(_mm_cvtsi64_si128((int64_t)bits), _mm_set1_epi8(-1), 0));
}

/* Returns whether the block has a CR, an apostrophe or a backslash. These differ in their low four
 * bits, so one table lookup matches all three. */
SIMD_TARGET SM_ALWAYS_INLINE bool has_special_byte(const char *block)
{
    const __m256i table = _mm256_broadcastsi128_si256(
        _mm_setr_epi8(-1, 0, 0, 0, 0, 0, 0, '\'', 0, 0, 0, 0, '\\', '\r', 0, 0));
    __m256i low = _mm256_loadu_si256((const __m256i_u *)block);
    __m256i high = _mm256_loadu_si256((const __m256i_u *)block + 1);

    return _mm256_movemask_epi8(_mm256_cmpeq_epi8(_mm256_shuffle_epi8(table, low), low) |
                                _mm256_cmpeq_epi8(_mm256_shuffle_epi8(table, high), high));
}

/* The block where the fast path stops is scanned twice, so it does not pay for fewer rows. */
enum { MIN_REGULAR_ROWS = 8 };

/* A fast path for standard CSV, which takes about half the time. It skips rows as scan_rows does,
 * but stops before the first block with a special byte, a misplaced quote or row `max_rows`. */
SIMD_TARGET static size_t skip_regular_rows(struct sm_bytes text, const struct sm_row_rules *rules,
                                            uint64_t max_rows, uint64_t *count)
{
    uint64_t rejects_quoted_ends = rules->anomaly_mask & SM_QUOTED_END ? UINT64_MAX : 0;
    uint64_t skips_blanks = rules->skip_blanks ? UINT64_MAX : 0;
    char separator = rules->separator;
    uint64_t quoted = 0;
    /* The masks of the previous block. A row start is like the byte after an LF. */
    uint64_t last_quotes = 0;
    uint64_t last_delimiters = UINT64_MAX;
    uint64_t last_ends = UINT64_MAX;
    uint64_t row_count = 0;
    size_t skipped = 0;

    for (size_t at = 0; at + SM_BLOCK_SIZE <= text.size; at += SM_BLOCK_SIZE) {
        const char *block = text.data + at;
        uint64_t lf = sm_match_avx2(block, '\n');
        uint64_t quotes = sm_match_avx2(block, '"');
        uint64_t delimiters = lf | quotes | sm_match_avx2(block, separator);

        quoted = multiply_by_ones(quotes) ^ -(quoted >> 63);
        uint64_t bad_opening = quotes & ~(delimiters << 1 | last_delimiters >> 63);
        uint64_t bad_closing = (quotes << 1 | last_quotes >> 63) & ~delimiters;
        if (((bad_opening | (lf & rejects_quoted_ends)) & quoted) | (bad_closing & ~quoted) ||
            has_special_byte(block))
            break;

        uint64_t ends = lf & ~quoted;
        uint64_t blanks = (ends << 1 | last_ends >> 63) & skips_blanks;
        uint64_t found = (uint64_t)__builtin_popcountll(ends & ~blanks);
        if (row_count + found >= max_rows)
            break;
        row_count += found;
        size_t block_skipped = at + SM_BLOCK_SIZE - _lzcnt_u64(ends);
        skipped = ends ? block_skipped : skipped;
        last_quotes = quotes;
        last_delimiters = delimiters;
        last_ends = ends;
    }
    *count += row_count;
    return skipped;
}

SIMD_TARGET static size_t scan_avx2(struct sm_bytes text, const struct sm_row_rules *rules,
                                    uint64_t max_rows, uint64_t *count)
{
    const struct sm_quoting *quoting = &rules->quoting;
    uint64_t count_before = *count;
    size_t size = 0;

    if (max_rows >= MIN_REGULAR_ROWS && quoting->quote == '"' && quoting->escape == SM_NO_BYTE &&
        rules->separator != '"')
        size = skip_regular_rows(text, rules, max_rows, count);
    return size +
           scan_rows((struct sm_bytes){text.data + size, text.size - size}, rules,
                     max_rows - (*count - count_before), count,
                     (struct simd_ops){.match = sm_match_avx2, .prefix_xor = multiply_by_ones});
}

SIMD_TARGET static size_t list_avx2(struct sm_bytes text, const struct sm_row_rules *rules,
                                    uint32_t *ends)
{
    uint64_t count = 0;

    (void)scan_rows(
        text, rules, UINT64_MAX, &count,
        (struct simd_ops){sm_match_avx2, multiply_by_ones, .is_listing = true, .list = ends});
    return count;
}

static bool has_simd()
{
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") &&
           __builtin_cpu_supports("pclmul");
}
#endif

size_t sm_skip_rows(struct sm_bytes text, const struct sm_row_rules *rules, uint64_t max_rows,
                    uint64_t *count)
{
#ifdef __x86_64__
    if (has_simd())
        return scan_avx2(text, rules, max_rows, count);
#endif
    return sm_skip_rows_portable(text, rules, max_rows, count);
}

size_t sm_list_rows(struct sm_bytes text, const struct sm_row_rules *rules, uint32_t *ends)
{
    uint64_t count = 0;

#ifdef __x86_64__
    if (has_simd())
        return list_avx2(text, rules, ends);
#endif
    (void)scan_rows(
        text, rules, UINT64_MAX, &count,
        (struct simd_ops){sm_match_words, sm_compute_prefix_xor, .is_listing = true, .list = ends});
    return count;
}
