/* A prefix XOR of the unescaped quotes marks the strings. Outside them, the depth at each
 * closing bracket is computed from the popcount of the opening brackets before it. */
#include "format/json/scanner.h"

#include "format/common/simd_masks.h"

/* State carried to the next block. */
struct nesting {
    uint64_t depth;
    uint64_t in_string; /* all ones inside a string */
    uint64_t escaped;   /* 1 if the first byte follows a backslash that escapes it */
};

/* Returns how many of the block's bytes complete the value, or 0. */
SM_ALWAYS_INLINE size_t scan_block(const char *block, bool is_string, struct nesting *nesting,
                                   sm_match_function *match)
{
    uint64_t quotes = match(block, '"') & ~sm_find_escaped(match(block, '\\'), &nesting->escaped);
    uint64_t strings = sm_compute_prefix_xor(quotes) ^ nesting->in_string;

    nesting->in_string = -(strings >> 63);
    if (is_string)
        return ~strings ? (size_t)__builtin_ctzll(~strings) + 1 : 0;

    uint64_t opening = (match(block, '{') | match(block, '[')) & ~strings;
    uint64_t closing = (match(block, '}') | match(block, ']')) & ~strings;
    for (; closing; closing &= closing - 1) {
        uint64_t before = (closing & -closing) - 1;

        if (--nesting->depth + (uint64_t)__builtin_popcountll(opening & before) == 0)
            return (size_t)__builtin_ctzll(closing) + 1;
    }
    nesting->depth += (uint64_t)__builtin_popcountll(opening);
    return 0;
}

static size_t measure_scalar(struct sm_bytes text)
{
    for (size_t at = 1; at < text.size; at++)
        if (strchr(" \t\r\n,:\"[]{}", text.data[at]))
            return at;
    return 0;
}

SM_ALWAYS_INLINE size_t measure_value(struct sm_bytes text, sm_match_function *match)
{
    struct nesting nesting = {};
    bool is_string = text.size && text.data[0] == '"';
    size_t at = 0;
    size_t size = 0;

    if (!text.size || (!is_string && text.data[0] != '{' && text.data[0] != '['))
        return measure_scalar(text);
    for (; text.size - at >= SM_BLOCK_SIZE; at += SM_BLOCK_SIZE) {
        size = scan_block(text.data + at, is_string, &nesting, match);
        if (size)
            return at + size;
    }

    char block[SM_BLOCK_SIZE] = {};
    memcpy(block, text.data + at, text.size - at);
    size = scan_block(block, is_string, &nesting, match);
    return size ? at + size : 0;
}

/* Reads one byte past each block. The last few lines of the text are left to the caller. */
SM_ALWAYS_INLINE size_t skip_lines(struct sm_bytes text, uint64_t max_lines, uint64_t *count,
                                   sm_match_function *match)
{
    uint64_t remaining = max_lines;
    size_t skipped = 0;

    for (size_t at = 0; at + SM_BLOCK_SIZE < text.size; at += SM_BLOCK_SIZE) {
        for (uint64_t ends = match(text.data + at, '\n'); ends; ends &= ends - 1) {
            size_t end = at + (size_t)__builtin_ctzll(ends);
            const char *lf = text.data + end;

            /* Square brackets differ from curly ones in one bit. */
            if (!remaining || end < 2 || ((lf[-1] == '\r' ? lf[-2] : lf[-1]) | 0x20) != '}' ||
                (lf[1] | 0x20) != '{') {
                *count += max_lines - remaining;
                return skipped;
            }
            remaining--;
            skipped = end + 1;
        }
    }
    *count += max_lines - remaining;
    return skipped;
}

size_t sm_json_measure_value_portable(struct sm_bytes text)
{
    return measure_value(text, sm_match_words);
}

size_t sm_json_skip_lines_portable(struct sm_bytes text, uint64_t max_lines, uint64_t *count)
{
    return skip_lines(text, max_lines, count, sm_match_words);
}

#ifdef __x86_64__
SM_AVX2 static size_t measure_avx2(struct sm_bytes text)
{
    return measure_value(text, sm_match_avx2);
}

SM_AVX2 static size_t skip_lines_avx2(struct sm_bytes text, uint64_t max_lines, uint64_t *count)
{
    return skip_lines(text, max_lines, count, sm_match_avx2);
}
#endif

size_t sm_json_measure_value(struct sm_bytes text)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2"))
        return measure_avx2(text);
#endif
    return sm_json_measure_value_portable(text);
}

size_t sm_json_skip_lines(struct sm_bytes text, uint64_t max_lines, uint64_t *count)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2"))
        return skip_lines_avx2(text, max_lines, count);
#endif
    return sm_json_skip_lines_portable(text, max_lines, count);
}
