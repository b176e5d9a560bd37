/* The features are counts of cells; header_detection.c and content_detection.c interpret them. */
#include "format/csv/header_features.h"

#include "format/csv/tokenizer.h"
#include "format/csv/type_inference.h"

#include <ctype.h>
#include <xxhash.h>

/* Further columns are ignored, since they add little evidence. */
enum { MAX_COLUMNS = 128 };

/* A name has fewer digits than a code such as AB-1234. */
enum { CODE_DIGITS = 3 };

/* Sampling stops after this many rows if the row is already clearly a header. */
enum { SUFFICIENT_ROWS = 10 };

struct cell {
    enum sm_csv_cell_type type;
    enum sm_csv_prose prose; /* if it is words */
    uint64_t digest;
    /* Hashes of the text with each run of digits collapsed; in `shape`, each run of letters too. */
    uint64_t stem, shape;
    size_t digits;
    bool is_year;
    bool has_fraction;
    long integer; /* if it is a number with no fraction */
};

struct row {
    struct cell cells[MAX_COLUMNS];
    size_t width;
    size_t numbers;
    long first_number;
    bool is_series;
};

/* Statistics of the cells below one cell of the candidate row. */
struct column {
    unsigned type_counts[SM_CSV_TYPE_COUNT];
    unsigned value_count; /* of cells that are neither empty nor missing */
    unsigned prose[SM_CSV_PROSE_CLASSES];
    unsigned equal, same_stem, same_shape, years, fractions;
};

static struct cell classify_cell(const char *text, struct sm_bytes bytes)
{
    struct cell cell = {.type = sm_csv_infer_type(text),
                        .digest = XXH3_64bits(bytes.data, bytes.size)};
    char before = 0;

    for (const char *at = text; *at && cell.type == SM_CSV_WORDS; at++) {
        char class = (char)(*at >= '0' && *at <= '9'      ? '0'
                            : isalpha((unsigned char)*at) ? 'a'
                                                          : *at);

        cell.digits += class == '0';
        if (class != '0' || before != '0')
            cell.stem = cell.stem * 131 + (unsigned char)(class == '0' ? class : *at);
        if (class != before)
            cell.shape = cell.shape * 131 + (unsigned char)class;
        before = class;
    }
    if (cell.type == SM_CSV_NUMBER) {
        char *end = nullptr;

        cell.integer = strtol(text, &end, 10) % INT32_MAX;
        cell.has_fraction = *end;
        cell.is_year = sm_csv_is_year(text);
    }
    return cell;
}

static void find_series(struct row *row)
{
    long last = 0;
    long step = 0;

    row->numbers = 0;
    row->is_series = true;
    for (const struct cell *cell = row->cells; cell < row->cells + row->width; cell++) {
        if (cell->type != SM_CSV_NUMBER)
            continue;
        if (row->numbers == 0)
            row->first_number = cell->integer;
        if (row->numbers == 1)
            step = cell->integer - last;
        row->is_series &=
            !cell->has_fraction && (!row->numbers || (step > 0 && cell->integer - last == step));
        last = cell->integer;
        row->numbers++;
    }
    row->is_series &= row->numbers > 0;
}

/* Column names start with a letter, have few words, and lack the punctuation of times, paths and
 * key-value pairs. */
static bool is_sentence(const char *text)
{
    size_t spaces = 0;

    for (const char *at = text; *at; at++)
        spaces += *at == ' ';
    return spaces > 4 || strlen(text) == SM_CSV_TEXT_SIZE - 1 || strpbrk(text, ":={}\\\"!;,|") ||
           !(isalpha((unsigned char)text[0]) || strchr("_#%~@(", text[0]) ||
             sm_csv_is_year(text)) ||
           strstr(text, "  ");
}

/* Parses row `index` into `row`. If `features` is not null, adds those that depend only on the
 * row's text. */
static void read_row(const struct sm_csv_detection *detection, size_t index, struct row *row,
                     struct sm_csv_features *features)
{
    struct sm_csv_cell cell = {.next = detection->sample.rows[index].start};
    char text[SM_CSV_TEXT_SIZE] = "";

    for (row->width = 0; !cell.ends_row && row->width < MAX_COLUMNS; row->width++) {
        struct sm_bytes bytes = sm_csv_next_cell(&detection->dialect, detection->head, &cell);

        sm_csv_copy_text(&detection->dialect, bytes, text);
        struct cell *added = &row->cells[row->width];
        *added = classify_cell(text, bytes);
        if (added->type == SM_CSV_WORDS)
            added->prose = sm_csv_classify_prose(&detection->dialect, bytes, text);
        if (features && text[0]) {
            features->common_names += added->type == SM_CSV_WORDS && sm_csv_is_common_name(text);
            features->units += sm_csv_is_unit(text);
            features->has_sentence |= is_sentence(text);
        }
    }
    find_series(row);
}

static bool are_equal(const struct row *a, const struct row *b)
{
    bool equal = a->width == b->width;

    for (size_t i = 0; equal && i < a->width; i++)
        equal = a->cells[i].digest == b->cells[i].digest;
    return equal;
}

static void add_row(const struct row *top, const struct row *row, struct column *columns)
{
    for (size_t i = 0; i < top->width; i++) {
        struct cell cell = i < row->width ? row->cells[i] : (struct cell){};

        columns[i].type_counts[cell.type]++;
        columns[i].value_count += cell.type > SM_CSV_MISSING;
        columns[i].prose[cell.prose]++;
        columns[i].equal += cell.digest == top->cells[i].digest;
        columns[i].same_stem += cell.stem == top->cells[i].stem;
        columns[i].same_shape += cell.shape == top->cells[i].shape;
        columns[i].years += cell.is_year;
        columns[i].fractions += cell.has_fraction;
    }
}

/* Returns the type of at least 90% of the values in `column`, which tolerates a "Total" row; or
 * else SM_CSV_WORDS. */
static enum sm_csv_cell_type get_column_type(const struct column *column)
{
    size_t count = column->value_count;

    for (enum sm_csv_cell_type type = SM_CSV_NUMBER; type < SM_CSV_WORDS; type++)
        if (column->type_counts[type] && column->type_counts[type] >= count - count / 10)
            return type;
    return SM_CSV_WORDS;
}

static bool is_name(const struct cell *cell, const struct column *column)
{
    enum sm_csv_cell_type below = get_column_type(column);

    if (below == SM_CSV_WORDS || below == cell->type || column->equal)
        return false;
    return cell->type == SM_CSV_WORDS || (cell->type > SM_CSV_NUMBER && below == SM_CSV_NUMBER);
}

static bool is_repeat_of_column(const struct cell *cell, const struct column *column)
{
    size_t count = column->value_count;
    size_t most = count - count / 4;

    if (cell->type == SM_CSV_MISSING)
        return column->equal || column->type_counts[SM_CSV_NUMBER];
    /* A questionnaire's column holds its own name where that answer was ticked. */
    if (column->equal == count && column->type_counts[SM_CSV_EMPTY])
        return false;
    return column->equal || (count && cell->digits && column->same_stem >= most) ||
           (count && cell->digits >= CODE_DIGITS && column->same_shape >= most);
}

static void compare_prose(const struct cell *cell, const struct column *column,
                          struct sm_csv_features *features)
{
    size_t value_count = column->value_count;
    size_t punctuated_count = column->prose[SM_CSV_STATEMENT] + column->prose[SM_CSV_QUESTION];
    size_t sentence_count = punctuated_count + column->prose[SM_CSV_UNPUNCTUATED];

    if (!value_count || cell->prose == SM_CSV_PHRASE)
        return;
    if (cell->prose == SM_CSV_LABEL) {
        features->prose_mismatches += 4 * sentence_count >= 3 * value_count;
    } else if (2 * sentence_count < value_count) {
        features->prose_mismatches++;
    } else {
        features->prose_matches++;
        features->prompts += 20 * column->prose[cell->prose] < value_count;
    }
}

static void add_cell_features(const struct cell *cell, const struct column *column, bool has_rows,
                              struct sm_csv_features *features)
{
    enum sm_csv_cell_type type = cell->type;
    bool has_same_type = column->type_counts[type] || !has_rows;

    features->filled++;
    features->words += type == SM_CSV_WORDS || type == SM_CSV_BOOLEAN;
    features->years += cell->is_year;
    if (is_name(cell, column)) {
        features->names++;
    } else if (type == SM_CSV_NUMBER || type == SM_CSV_DATE) {
        features->values += has_same_type;
        features->years_over_others += cell->is_year && !column->years;
        features->integers_over_decimals +=
            type == SM_CSV_NUMBER && !cell->has_fraction && column->fractions;
    } else if (type == SM_CSV_ADDRESS ? has_same_type
                                      : type == SM_CSV_BOOLEAN && get_column_type(column) == type) {
        features->typed_values++;
    } else {
        compare_prose(cell, column, features);
        features->repeats += is_repeat_of_column(cell, column);
        features->has_frequent_repeat |= column->equal > 2 && is_repeat_of_column(cell, column);
    }
}

static bool is_clear_header(const struct row *top, const struct column *columns,
                            const struct sm_csv_features *features)
{
    size_t names = 0;

    for (size_t i = 0; i < top->width; i++) {
        if (top->cells[i].type != SM_CSV_WORDS || columns[i].equal ||
            (i && top->cells[i].digest == top->cells[i - 1].digest))
            return false;
        names += is_name(&top->cells[i], &columns[i]);
    }
    return names > 2 || (names && names + features->common_names > 2);
}

struct sm_csv_features sm_csv_get_features(const struct sm_csv_detection *detection, size_t index)
{
    struct sm_csv_features features = {};
    struct column columns[MAX_COLUMNS] = {};
    struct row top;
    struct row row;

    read_row(detection, index, &top, &features);
    features.numbers = top.numbers;
    features.is_series = top.is_series;
    features.first_number = top.is_series ? top.first_number : 0;
    for (size_t below = index + 1; below < detection->sample.count; below++) {
        const struct sm_csv_row *summary = &detection->sample.rows[below];

        /* A one-cell footer row is no evidence of the first column's type. */
        if (!summary->filled || summary->comment == SM_CSV_COMMENT ||
            (summary->width == 1 && detection->table.width > 1))
            continue;
        read_row(detection, below, &row, nullptr);

        bool is_repeat = top.width > 1 && !top.numbers && are_equal(&top, &row);
        features.is_repeated |= is_repeat;
        if (is_repeat)
            continue;
        features.rows_below++;
        features.is_series &= !row.is_series || row.numbers != top.numbers || row.numbers < 3;
        add_row(&top, &row, columns);
        if (features.rows_below == SUFFICIENT_ROWS && is_clear_header(&top, columns, &features))
            break;
    }

    uint64_t last_name = 0;
    for (size_t i = 0; i < top.width; i++) {
        const struct cell *cell = &top.cells[i];

        if (cell->type == SM_CSV_EMPTY)
            continue;
        add_cell_features(cell, &columns[i], features.rows_below, &features);
        if (is_name(cell, &columns[i])) {
            features.distinct_names += cell->digest != last_name;
            last_name = cell->digest;
        }
        for (size_t k = 0; k < i; k++)
            features.has_duplicates |= cell->digest == top.cells[k].digest;
    }
    features.starts_empty = top.cells[0].type == SM_CSV_EMPTY && features.rows_below &&
                            !columns[0].type_counts[SM_CSV_EMPTY];
    features.starts_as_name = is_name(top.cells, columns);
    return features;
}
