/* Packs a dialect into 32 bits, which a saved plan stores. Together with the options, that value
 * determines every split point. */
#include "format/csv/dialect.h"
#include "format/common/rules.h"

#include <endian.h>

/* Indexes in layout.state, whose hash is part of the key of a saved index. INFERRED_DIALECT is 0 if
 * the options alone give the quoting and the anomaly mask is empty. */
enum { SEPARATOR = 1, HAS_COLUMNS = 2, INFERRED_DIALECT = 3 };

/* Bits of layout.dialect, above the line style. */
enum {
    STYLE = SM_CR_ENDS | SM_UTF16,
    APOSTROPHE_QUOTES = 1 << 3,
    NO_QUOTES = 1 << 4,
    BACKSLASH_ESCAPES = 1 << 5,
    ESCAPE_NEEDS_QUOTES = 1 << 6,
    SKIPS_SPACES = 1 << 7,
    QUOTING = 0xf8,
    SEPARATOR_SHIFT = 8,
    ONE_COLUMN = 1 << 16,
    ANOMALY_SHIFT = 17,
    ANOMALY_MASK = 0x1f << ANOMALY_SHIFT,
    ROW_NAMES = 1 << 23,
    WIDTH_SHIFT = 24,
};

uint32_t sm_csv_pack_dialect(const struct sm_format_options *options,
                             const struct sm_csv_dialect *dialect)
{
    const struct sm_quoting *quoting = &dialect->quoting;
    uint32_t packed = dialect->style;

    if (quoting->quote != options->quote)
        packed |= quoting->quote == SM_NO_BYTE ? NO_QUOTES : APOSTROPHE_QUOTES;
    packed |= quoting->escape != options->escape ? BACKSLASH_ESCAPES : 0;
    packed |= quoting->escape_needs_quotes ? ESCAPE_NEEDS_QUOTES : 0;
    packed |= quoting->skips_spaces ? SKIPS_SPACES : 0;
    packed |= (uint32_t)(unsigned char)dialect->separator.data[0] << SEPARATOR_SHIFT;
    packed |= dialect->has_columns ? 0 : ONE_COLUMN;
    packed |= dialect->has_row_names ? ROW_NAMES : 0;
    return packed | dialect->anomaly_mask << ANOMALY_SHIFT |
           (uint32_t)(dialect->width % SM_CSV_WIDTHS) << WIDTH_SHIFT;
}

void sm_csv_apply_dialect(struct sm_parser *parser, uint32_t packed)
{
    struct sm_layout *layout = parser->layout;

    /* Under --hadoop, a CR ends a line in every file, so it is not part of the dialect. */
    if (sm_get_rules(parser->options).reads_like_hadoop)
        packed &= ~(uint32_t)SM_CR_ENDS;
    if ((packed ^ layout->dialect) & SM_CR_ENDS)
        sm_lines_set_end(parser, packed & SM_CR_ENDS ? SM_END_CR : SM_END_LF);
    layout->dialect = (layout->dialect & STYLE) | (packed & ~(uint32_t)STYLE);
    layout->state[SEPARATOR] = packed >> SEPARATOR_SHIFT & 0xff;
    layout->state[HAS_COLUMNS] = !(packed & ONE_COLUMN);
    layout->state[INFERRED_DIALECT] =
        packed & (QUOTING | ANOMALY_MASK) ? packed & ~SM_CSV_HEADER_ASSUMED : 0;

    struct sm_csv_dialect dialect = sm_csv_get_dialect(parser->options, layout);
    layout->walk = dialect.quoting.quote != SM_NO_BYTE || dialect.quoting.escape != SM_NO_BYTE ||
                   dialect.anomaly_mask;
}

struct sm_csv_dialect sm_csv_get_dialect(const struct sm_format_options *options,
                                         const struct sm_layout *layout)
{
    const char *low_byte =
        (const char *)&layout->state[SEPARATOR] + (BYTE_ORDER == BIG_ENDIAN ? 7 : 0);
    uint32_t packed = layout->dialect;

    return (struct sm_csv_dialect){
        .style = sm_get_line_style(layout),
        .separator = options->separator.size ? options->separator : (struct sm_bytes){low_byte, 1},
        .quoting.quote = packed & NO_QUOTES           ? SM_NO_BYTE
                         : packed & APOSTROPHE_QUOTES ? '\''
                                                      : options->quote,
        .quoting.escape = packed & BACKSLASH_ESCAPES ? '\\' : options->escape,
        .quoting.escape_needs_quotes = packed & ESCAPE_NEEDS_QUOTES,
        .quoting.skips_spaces = packed & SKIPS_SPACES,
        .has_columns = !(packed & ONE_COLUMN),
        .has_row_names = packed & ROW_NAMES,
        .width = packed >> WIDTH_SHIFT,
        .anomaly_mask = (packed & ANOMALY_MASK) >> ANOMALY_SHIFT,
    };
}

bool sm_csv_has_same_shape(const struct sm_layout *a, const struct sm_layout *b)
{
    return a->state[SEPARATOR] == b->state[SEPARATOR] &&
           a->dialect >> WIDTH_SHIFT == b->dialect >> WIDTH_SHIFT;
}

bool sm_csv_has_other_separator(const struct sm_format_options *options, const struct sm_layout *a,
                                const struct sm_layout *b)
{
    struct sm_csv_dialect first = sm_csv_get_dialect(options, a);
    struct sm_csv_dialect other = sm_csv_get_dialect(options, b);

    return first.has_columns && other.has_columns &&
           !sm_bytes_equal(first.separator, other.separator);
}
