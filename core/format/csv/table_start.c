/* Also computes the penalty by which candidate separators are ranked. */
#include "format/csv/table_start.h"

/* This many rows below the header suffice to infer the column types. */
enum { MIN_SAMPLE_ROWS = 8 };

/* A wrong separator leaves rows with one cell and stray quotes, or makes the header look like a
 * title. The small weights only break ties. */
enum {
    PENALTY_NARROW_ROW = 8,
    PENALTY_STRAY_QUOTE = 8,
    PENALTY_TITLE = 4,
    PENALTY_RAGGED = 2,
    PENALTY_AMBIGUOUS_COMMAS = 1,
};

/* The rows of a sample, and the width of the table among them. */
struct grid {
    const struct sm_csv_row *rows;
    size_t count;
    size_t width;
};

/* Totals over the non-empty rows of a range. */
struct row_stats {
    size_t narrow; /* with no separator */
    size_t wide;
    size_t regular; /* as wide as the table */
    size_t full;    /* with several filled cells */
    size_t stray;
    bool has_clear_separator;
    bool ends_filled;
    uint64_t numbers, years, dates, words; /* masks of the columns with that type */
};

static struct row_stats get_row_stats(const struct grid *grid, size_t first, size_t end)
{
    struct row_stats stats = {};

    for (const struct sm_csv_row *row = grid->rows + first; row < grid->rows + end; row++) {
        if (!row->filled || row->comment == SM_CSV_COMMENT)
            continue;
        stats.narrow += row->width == 1;
        stats.wide += row->width > 1;
        stats.regular += row->width == grid->width;
        stats.full += row->filled > 1;
        stats.stray += row->has_stray_quote;
        stats.has_clear_separator |= row->has_clear_separator;
        stats.ends_filled |= !row->ends_empty && row->width == grid->width;
        /* A one-cell footer row is no evidence of the first column's type. */
        if (row->width == 1 && grid->width > 1)
            continue;
        stats.numbers |= row->numbers;
        stats.years |= row->years;
        stats.dates |= row->dates;
        stats.words |= row->words;
    }
    return stats;
}

/* Returns the most frequent width above 1, the later on a tie; or 1 if there is none. */
static size_t find_width(const struct sm_csv_sample *sample)
{
    size_t best_width = 1;
    size_t best_votes = 1;

    for (size_t i = 0; i < sample->count; i++) {
        size_t width = sample->rows[i].width;
        size_t votes = 0;

        for (size_t j = 0; j <= i && width > 1; j++)
            votes += sample->rows[j].width == width && sample->rows[j].comment != SM_CSV_COMMENT;
        if (votes >= best_votes) {
            best_width = width;
            best_votes = votes;
        }
    }
    return best_width;
}

static uint64_t get_filled_columns(const struct sm_csv_row *row)
{
    return row->numbers | row->dates | row->words | row->missing;
}

/* Returns whether row `index` has a name, or the empty cell of an index column, above a column of
 * numbers or dates. */
static bool is_name_row(const struct grid *grid, size_t index)
{
    const struct sm_csv_row *row = &grid->rows[index];
    struct row_stats below = get_row_stats(grid, index + 1, grid->count);
    uint64_t only_numbers = below.numbers & ~below.dates & ~below.words;
    uint64_t only_dates = below.dates & ~below.numbers & ~below.words;

    if (row->is_year_series && (row->years & ~below.years))
        return true;
    return (only_numbers & (row->words | row->dates)) || (only_dates & row->words) ||
           (only_numbers & ~get_filled_columns(row) & 1);
}

static bool is_data_row(const struct grid *grid, size_t index)
{
    const struct sm_csv_row *row = &grid->rows[index];
    struct row_stats below = get_row_stats(grid, index + 1, grid->count);

    if (is_name_row(grid, index))
        return false;
    if (below.narrow + below.wide == 0)
        return row->numbers || row->dates;
    return ((row->numbers | row->missing) & below.numbers) || (row->dates & below.dates);
}

static size_t find_filled_row(const struct grid *grid, size_t index)
{
    while (index < grid->count && !grid->rows[index].filled)
        index++;
    return index;
}

/* A line that starts with # names the columns if it is as wide as they are, and the row below does
 * not do so itself. */
static bool is_comment(const struct grid *grid, size_t index)
{
    const struct sm_csv_row *row = &grid->rows[index];
    size_t below = find_filled_row(grid, index + 1);

    if (!row->comment || below == grid->count)
        return false;
    if (row->width != grid->width)
        return true;
    if (row->comment == SM_CSV_COMMENT)
        return !is_data_row(grid, below);
    return is_name_row(grid, below);
}

static size_t skip_comments(const struct grid *grid, size_t index)
{
    index = find_filled_row(grid, index);
    while (index < grid->count && is_comment(grid, index))
        index = find_filled_row(grid, index + 1);
    return index;
}

static bool is_title(const struct grid *grid, size_t index)
{
    const struct sm_csv_row *row = &grid->rows[index];
    bool heads_indexed_column = row->width == 2 && grid->width == 2 &&
                                get_filled_columns(row) == 2 &&
                                find_filled_row(grid, index + 1) == index + 1;

    return row->filled == 1 && !heads_indexed_column;
}

/* A row such as "Name,,Scores," that labels groups of the columns named below it. */
static bool is_group_label_row(const struct grid *grid, size_t index)
{
    const struct sm_csv_row *row = &grid->rows[index];

    return index + 1 < grid->count && row->filled < row[1].filled && (row->words & 1) &&
           row[1].filled == row->width && is_name_row(grid, index + 1);
}

/* Notes such as "Exported,2024-05-01" have several cells. They count as titles only above a row
 * that is clearly the header. */
static size_t skip_notes(const struct grid *grid, size_t first)
{
    size_t most_filled = 0;

    for (size_t index = first; index < grid->count; index++) {
        const struct sm_csv_row *row = &grid->rows[index];

        if (row->width >= grid->width && 2 * row->filled > grid->width &&
            !is_group_label_row(grid, index)) {
            bool set_apart = index > first && !row[-1].filled && !is_data_row(grid, index);
            bool all_names = row->words == get_filled_columns(row) && row->filled > most_filled;
            return all_names && (set_apart || is_name_row(grid, index)) ? index : first;
        }
        most_filled = MAX(most_filled, row->filled);
    }
    return first;
}

/* Distinguishes titles above a table from a single column in which some values contain the
 * separator. */
static bool is_table_at(const struct grid *grid, size_t first, size_t header,
                        bool separator_expected)
{
    struct row_stats above = get_row_stats(grid, first, header);
    struct row_stats table = get_row_stats(grid, header, grid->count);

    if (table.wide <= table.narrow)
        return false;
    if (!grid->rows[header - 1].filled || is_name_row(grid, header))
        return true;
    return above.narrow + above.wide <= 2 * table.full &&
           (separator_expected || 4 * table.regular >= 3 * (table.wide + table.narrow));
}

static size_t find_header(const struct grid *grid, bool separator_expected)
{
    size_t first = skip_comments(grid, 0);
    size_t header = first;

    if (first == grid->count)
        return 0;
    while (header < grid->count && is_title(grid, header))
        header = skip_comments(grid, header + 1);
    header = skip_notes(grid, header);
    return header > first && is_table_at(grid, first, header, separator_expected) ? header : first;
}

/* `above` covers the rows above the header, and `table` the others. */
static size_t compute_penalty(struct row_stats above, struct row_stats table)
{
    return PENALTY_NARROW_ROW * table.narrow + PENALTY_STRAY_QUOTE * (above.stray + table.stray) +
           PENALTY_TITLE * (above.narrow + above.wide) +
           (table.regular < table.wide ? PENALTY_RAGGED : 0) +
           (table.has_clear_separator ? 0 : PENALTY_AMBIGUOUS_COMMAS);
}

struct sm_csv_table sm_csv_find_table(const struct sm_csv_sample *sample, bool separator_expected)
{
    struct grid grid = {sample->rows, sample->count, find_width(sample)};

    if (grid.count == 0)
        return (struct sm_csv_table){};

    size_t header = find_header(&grid, separator_expected);
    const struct sm_csv_row *row = &grid.rows[header];
    if (row->width == 1)
        grid.width = 1;

    struct row_stats below = get_row_stats(&grid, header + 1, grid.count);
    struct row_stats above = get_row_stats(&grid, 0, header);
    bool has_one_width = below.regular == below.narrow + below.wide;
    /* Rows that only end with a separator are one field wider too. */
    bool has_row_names = has_one_width && row->width + 1 == grid.width && below.ends_filled;
    bool has_stray_quote = below.stray || row->has_stray_quote;

    return (struct sm_csv_table){
        .has_row_names = has_row_names,
        .has_stray_quote = has_stray_quote,
        .is_regular = has_one_width && (row->width == grid.width || has_row_names) &&
                      !has_stray_quote && !above.narrow && !above.wide,
        .has_rows = true,
        .top = header,
        .width = grid.width,
        .has_unsplit_rows = below.narrow > 0,
        .is_top_data = is_data_row(&grid, header),
        .has_columns = row->width > 1,
        .has_enough_rows =
            below.narrow + below.wide >= MIN_SAMPLE_ROWS || grid.count == SM_CSV_SAMPLE_ROWS,
        .penalty = compute_penalty(above, get_row_stats(&grid, header, grid.count)),
    };
}
