/* A data row mistaken for a header is repeated in every split, and a missed header is absent from
 * all but the first. So conflicting evidence yields SM_CSV_CONFLICT, and the user must give
 * --header. */
#include "format/csv/header_detection.h"

#include "format/common/rules.h"
#include "format/csv/header_features.h"

/* Bounds on the rows of notes above the names, and of units and types below them. */
enum { MAX_NOTES = 40, MAX_UNIT_ROWS = 3 };

static bool has_common_names(const struct sm_csv_features *row)
{
    return row->common_names && 2 * row->common_names >= row->filled;
}

/* A row with numbers over numbers is data, unless they look like labels. */
static enum sm_csv_header_class classify_numeric_row(const struct sm_csv_features *row)
{
    bool are_distinct = row->numbers && (row->years_over_others == row->numbers ||
                                         row->integers_over_decimals == row->numbers);
    bool count_columns = row->is_series && row->first_number == 0;
    bool is_named = row->words && row->common_names == row->words && !row->repeats;

    if (row->starts_empty)
        return count_columns || are_distinct ? SM_CSV_HEADER : SM_CSV_CONFLICT;
    if (is_named && row->values <= row->numbers)
        return are_distinct || (row->is_series && row->numbers > 2) ? SM_CSV_HEADER
                                                                    : SM_CSV_CONFLICT;
    if (row->is_series && row->numbers > 2 && are_distinct && row->rows_below)
        return count_columns || row->numbers > 3 ? SM_CSV_HEADER : SM_CSV_CONFLICT;
    if (row->rows_below && row->is_series &&
        row->numbers > (count_columns ? 2U - are_distinct : 3U))
        return SM_CSV_CONFLICT;
    if (row->numbers && row->years_over_others == row->numbers && row->rows_below > 2)
        return SM_CSV_CONFLICT;
    return SM_CSV_NO_HEADER;
}

static enum sm_csv_header_class classify_word_row(const struct sm_csv_features *row)
{
    bool has_many_repeats =
        3 * row->repeats >= row->filled || (row->has_frequent_repeat && !row->common_names);

    if (2 * row->common_names > row->filled || (row->common_names && !has_many_repeats))
        return has_common_names(row) ? SM_CSV_HEADER : SM_CSV_ASSUMED;
    if (row->repeats)
        return has_many_repeats && row->repeats > row->common_names ? SM_CSV_NO_HEADER
                                                                    : SM_CSV_CONFLICT;
    return row->is_repeated ? SM_CSV_CONFLICT : SM_CSV_ASSUMED;
}

/* Sentences over columns of sentences are data. The questions of a survey over its free-text
 * answers are not, and differ only in punctuation. */
static enum sm_csv_header_class classify_prose_row(const struct sm_csv_features *row)
{
    if (row->common_names || 2 * row->prose_matches < row->filled || !row->prose_matches)
        return SM_CSV_ASSUMED;
    return row->prose_mismatches || row->prompts == row->prose_matches ? SM_CSV_CONFLICT
                                                                       : SM_CSV_NO_HEADER;
}

static enum sm_csv_header_class classify_row(const struct sm_csv_detection *detection, size_t index,
                                             struct sm_rules rules)
{
    struct sm_csv_features row = sm_csv_get_features(detection, index);

    if (detection->sample.rows[index].is_year_series && row.years_over_others)
        return SM_CSV_HEADER;
    if (row.names) {
        bool has_more_values =
            row.typed_values >= row.names || row.values + row.repeats > row.names;
        bool is_labelled = row.starts_as_name || row.starts_empty || row.common_names ||
                           (row.numbers && row.years == row.numbers) ||
                           (row.is_series && row.numbers > 2);
        return has_more_values && !is_labelled ? SM_CSV_CONFLICT : SM_CSV_HEADER;
    }
    if (row.typed_values)
        return SM_CSV_NO_HEADER;
    if (row.values)
        return classify_numeric_row(&row);

    enum sm_csv_header_class header_class = classify_word_row(&row);
    return header_class == SM_CSV_ASSUMED && rules.refines_csv_header ? classify_prose_row(&row)
                                                                      : header_class;
}

/* Returns the index of a row below `top` that clearly names the columns, which makes the rows above
 * it notes such as "Vendor,Acme"; or 0 if there is none. */
static size_t find_lower_names(const struct sm_csv_detection *detection, size_t top,
                               bool top_is_data, bool *is_certain)
{
    const struct sm_csv_row *rows = detection->sample.rows;
    size_t most_filled = 0;
    size_t widest = 0;

    for (size_t index = top + 1; index < MIN(detection->sample.count, top + MAX_NOTES); index++) {
        most_filled = MAX(most_filled, rows[index - 1].filled);
        widest = MAX(widest, rows[index - 1].width);

        bool is_fuller = rows[index].filled > most_filled &&
                         (widest < detection->table.width || 2 * most_filled <= rows[index].filled);
        bool is_set_apart = !rows[index - 1].filled && index + 1 < detection->sample.count &&
                            rows[index + 1].filled;
        bool follows_notes = is_set_apart && top > 1 && widest < detection->table.width;
        if (rows[index].numbers || rows[index].filled < 2 ||
            !(is_fuller || top_is_data || follows_notes))
            continue;

        struct sm_csv_features row = sm_csv_get_features(detection, index);
        if (row.words < row.filled || row.repeats || row.rows_below < 2)
            continue;
        *is_certain = is_fuller || is_set_apart;
        if (follows_notes)
            return index;
        if (!row.names)
            continue;
        if (row.distinct_names > 1 || has_common_names(&row) || (*is_certain && row.common_names) ||
            row.filled > most_filled + 1)
            return index;
    }
    return 0;
}

/* Returns the index of the last row of units below the row `names`, or `names` if there is none.
 * Units are words above numbers, as names are. So is a value such as "absent", but that is a single
 * word and not a known unit. A second row of units masks the column types for the first, so the
 * search continues to the last. */
static size_t skip_unit_rows(const struct sm_csv_detection *detection, size_t names)
{
    const struct sm_csv_row *rows = detection->sample.rows;
    size_t last = names;

    for (size_t index = names + 1; index < MIN(detection->sample.count, names + 1 + MAX_UNIT_ROWS);
         index++) {
        if (rows[index].numbers || rows[index].dates || !rows[index].filled)
            break;

        struct sm_csv_features row = sm_csv_get_features(detection, index);
        if (row.values || row.typed_values || row.repeats)
            break;
        if (row.names && row.rows_below > 1 &&
            (row.units == row.filled || (row.units && row.units >= row.names) ||
             (row.distinct_names > 1 &&
              (row.units || row.names == row.filled || row.distinct_names > 2))))
            last = index;
    }
    return last;
}

static struct sm_csv_header make_header(const struct sm_csv_detection *detection, size_t index,
                                        enum sm_csv_header_class header_class, size_t data_start)
{
    const struct sm_csv_row *rows = detection->sample.rows;
    size_t last = header_class == SM_CSV_NO_HEADER ? index : skip_unit_rows(detection, index);

    if (last > index && header_class == SM_CSV_ASSUMED)
        header_class = SM_CSV_HEADER;
    return (struct sm_csv_header){header_class, rows[index].start, rows[last].next, data_start};
}

/* If no header follows them, the rows classified as titles may be data rows with few non-empty
 * cells. */
static struct sm_csv_header reclassify_titles(const struct sm_csv_detection *detection,
                                              size_t first, enum sm_csv_header_class header_class,
                                              size_t data_start)
{
    const struct sm_csv_row *rows = detection->sample.rows;
    size_t top = detection->table.top;

    if (first == top)
        return make_header(detection, top, header_class, data_start);
    bool is_narrow = rows[first].width < detection->table.width;
    if (is_narrow && !rows[top - 1].filled)
        return make_header(detection, top, header_class, rows[top].start);
    if (header_class == SM_CSV_CONFLICT)
        return make_header(detection, top, header_class, data_start);
    if (sm_csv_get_features(detection, first).common_names && (is_narrow || first + 1 == top))
        return make_header(detection, first, SM_CSV_HEADER, data_start);
    return make_header(detection, is_narrow ? top - 1 : top,
                       is_narrow ? SM_CSV_CONFLICT : header_class, data_start);
}

/* Whether the row has words or years over columns of other numbers, and no other values. */
static bool has_only_labels(const struct sm_csv_features *row)
{
    return (row->names || row->years_over_others) && row->values == row->years_over_others &&
           !row->typed_values;
}

/* Words in the first columns and nothing in the others, as in "Date,,". */
static bool has_only_leading_words(const struct sm_csv_row *row)
{
    return row->filled && row->filled < 64 && row->ends_empty &&
           row->words == (UINT64_C(1) << row->filled) - 1;
}

/* pandas writes a row for each level of a MultiIndex of columns, then a row with only the names of
 * the index columns, if they have any. Returns the last row of such a header at `first`, or 0. */
static size_t find_multiindex_end(const struct sm_csv_detection *detection, size_t first)
{
    const struct sm_csv_row *rows = detection->sample.rows;
    bool are_labels = true;
    size_t last = 0;

    for (size_t index = first + 1; index < MIN(detection->sample.count, first + 2 + MAX_UNIT_ROWS);
         index++) {
        if ((rows[index].numbers | rows[index].dates) & 1 || rows[index].width != rows[first].width)
            break;

        bool may_name_index = index > first + 1 && has_only_leading_words(&rows[index]);
        if (!may_name_index && !are_labels)
            continue;

        struct sm_csv_features row = sm_csv_get_features(detection, index);
        if (may_name_index && !row.repeats && row.rows_below && (row.starts_as_name || are_labels))
            return index;
        are_labels &= has_only_labels(&row);
        if (are_labels && row.starts_as_name && row.years_over_others && row.rows_below > 1)
            last = index;
    }
    return last;
}

static struct sm_csv_header classify_rows(const struct sm_csv_detection *detection,
                                          struct sm_rules rules)
{
    const struct sm_csv_row *rows = detection->sample.rows;
    size_t top = detection->table.top;
    size_t first = 0;
    size_t data_start = 0;
    bool is_certain = false;

    if (!rules.detects_csv_dialect)
        return (struct sm_csv_header){detection->table.is_top_data ? SM_CSV_CONFLICT
                                                                   : SM_CSV_HEADER,
                                      rows[top].start, rows[top].next, rows[top].start};

    for (; first < top && (rows[first].comment || !rows[first].filled); first++)
        data_start = rows[first].comment ? rows[first].next : data_start;

    enum sm_csv_header_class header_class = classify_row(detection, top, rules);
    bool is_data = header_class == SM_CSV_NO_HEADER || header_class == SM_CSV_CONFLICT;
    size_t lower = find_lower_names(detection, top, is_data, &is_certain);

    if (lower)
        return make_header(detection, lower, is_certain ? SM_CSV_HEADER : SM_CSV_CONFLICT,
                           data_start);
    return is_data ? reclassify_titles(detection, first, header_class, data_start)
                   : make_header(detection, top, header_class, data_start);
}

struct sm_csv_header sm_csv_find_header(const struct sm_csv_detection *detection,
                                        struct sm_rules rules)
{
    const struct sm_csv_row *rows = detection->sample.rows;
    struct sm_csv_header header = classify_rows(detection, rules);
    size_t top = detection->table.top;
    size_t last = rules.refines_csv_header && header.header_class != SM_CSV_NO_HEADER
                      ? find_multiindex_end(detection, top)
                      : 0;

    if (!last || rows[last].next <= header.next)
        return header;
    return (struct sm_csv_header){SM_CSV_HEADER, rows[top].start, rows[last].next,
                                  header.data_start};
}
