/* The dialect of a CSV file: its encoding, separator, quoting and row width. */
#pragma once

#include "format/common/lines.h"
#include "format/common/row_scanner.h"

/* Row widths are compared modulo this, since layout.dialect has 8 bits for the width. */
enum { SM_CSV_WIDTHS = 256 };

struct sm_csv_dialect {
    unsigned style; /* as sm_get_line_style */
    struct sm_bytes separator;
    struct sm_quoting quoting;
    bool has_columns;      /* more than one, so an empty line is not a row */
    bool has_row_names;    /* a first field that the header does not name, as R writes */
    size_t width;          /* the cell count of most rows */
    unsigned anomaly_mask; /* the sm_row_anomalies that trigger sm_csv_check_row_quoting */
};

/* The bits of layout.dialect that may differ between files that share a split. The others hold the
 * encoding, the line terminator and the separator. */
constexpr uint32_t SM_CSV_INCIDENTAL_BITS = 0xffff00f8;
/* Set in layout.dialect if the first row is a header by default, with no evidence either way. */
constexpr uint32_t SM_CSV_HEADER_ASSUMED = UINT32_C(1) << 22;

/* Returns `dialect` encoded for layout.dialect. Values that `options` give are omitted. */
uint32_t sm_csv_pack_dialect(const struct sm_format_options *options,
                             const struct sm_csv_dialect *dialect);
/* Stores `packed` as the dialect of parser->layout, and sets the members derived from it. */
void sm_csv_apply_dialect(struct sm_parser *parser, uint32_t packed);
/* Returns the dialect stored in `layout`. Its separator points into `options` or `layout`. */
struct sm_csv_dialect sm_csv_get_dialect(const struct sm_format_options *options,
                                         const struct sm_layout *layout);
/* Returns whether the layouts `a` and `b` have the same separator and row width. */
bool sm_csv_has_same_shape(const struct sm_layout *a, const struct sm_layout *b);

/* Returns whether `a` and `b` have different separators. A file of one column matches any. */
bool sm_csv_has_other_separator(const struct sm_format_options *options, const struct sm_layout *a,
                                const struct sm_layout *b);

/* Returns the row scanner's rules for `dialect`; see struct sm_row_rules. */
static inline struct sm_row_rules sm_csv_get_row_rules(const struct sm_csv_dialect *dialect,
                                                       unsigned anomaly_mask, bool skip_blanks)
{
    return (struct sm_row_rules){dialect->quoting, dialect->separator.data[0],
                                 dialect->style & SM_CR_ENDS, skip_blanks, anomaly_mask};
}
