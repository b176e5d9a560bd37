/* Reduces each row to the features that distinguish titles, headers and data. */
#include "format/csv/row_sample.h"

#include "format/csv/tokenizer.h"
#include "format/csv/type_inference.h"

struct year_series {
    long last;
    long step;
    size_t count;
    bool broken;
};

static bool add_year(struct year_series *series, const char *text)
{
    bool is_year = sm_csv_is_year(text);
    long year = is_year ? strtol(text, nullptr, 10) : 0;
    long step = series->count ? year - series->last : 0;

    series->broken |= !is_year || (series->count && step == 0) || step * series->step < 0;
    series->last = year;
    series->step = step;
    series->count++;
    return is_year;
}

static void add_cell(struct sm_csv_row *row, struct year_series *series, const char *text)
{
    uint64_t column = (uint64_t)1 << MIN(row->width, 63);
    enum sm_csv_cell_type type = sm_csv_infer_basic_type(text);

    row->width++;
    row->ends_empty = type == SM_CSV_EMPTY;
    if (type == SM_CSV_EMPTY)
        return;
    row->filled++;
    row->numbers &= ~column;
    row->dates &= ~column;
    row->words &= ~column;
    if (type == SM_CSV_NUMBER) {
        row->numbers |= column;
        row->years |= add_year(series, text) ? column : 0;
    } else if (type == SM_CSV_DATE) {
        row->dates |= column;
    } else if (type == SM_CSV_MISSING) {
        row->missing |= column;
    } else {
        row->words |= column;
    }
}

static bool is_digit(int character)
{
    return character >= '0' && character <= '9';
}

static bool is_clear_separator(unsigned style, struct sm_window head,
                               const struct sm_csv_cell *cell)
{
    size_t width = sm_get_char_size(style);

    if (cell->end < width || sm_char_peek(style, head, cell->end) != ',')
        return true;

    int before = sm_char_peek(style, head, cell->end - width);
    int after = sm_char_peek(style, head, cell->next);
    return after != ' ' && !(is_digit(before) && is_digit(after));
}

enum sm_csv_comment sm_csv_classify_comment(unsigned style, struct sm_bytes line)
{
    size_t width = sm_get_char_size(style);

    if (line.size < width || sm_get_char_at(style, line.data) != '#')
        return SM_CSV_NO_COMMENT;

    int second = line.size < 2 * width ? ' ' : sm_get_char_at(style, line.data + width);
    return second == ' ' || second == '#' ? SM_CSV_COMMENT : SM_CSV_MAYBE_COMMENT;
}

static bool read_row(const struct sm_csv_dialect *dialect, struct sm_window head, size_t start,
                     struct sm_csv_row *row)
{
    struct sm_csv_cell cell = {.next = start};
    struct year_series series = {};
    char text[SM_CSV_TEXT_SIZE] = "";

    *row = (struct sm_csv_row){.start = start};
    while (!cell.ends_row) {
        enum sm_verdict verdict = sm_csv_read_cell(dialect, head, cell.next, &cell);

        if (verdict == SM_MORE)
            return false;
        sm_csv_copy_text(dialect, sm_slice(head, cell.start, cell.end), text);
        add_cell(row, &series, text);
        row->has_stray_quote |= cell.has_stray_quote || verdict == SM_FAILED;
        row->has_clear_separator |=
            !cell.ends_row && is_clear_separator(dialect->style, head, &cell);
    }
    row->next = cell.next;
    row->comment = sm_csv_classify_comment(dialect->style, sm_slice(head, start, cell.end));
    row->is_year_series = !series.broken && (series.count > 2 || labs(series.step) == 1);
    return true;
}

void sm_csv_sample_rows(const struct sm_csv_dialect *dialect, struct sm_window head, size_t start,
                        struct sm_csv_sample *sample)
{
    sample->count = 0;
    while (sample->count < SM_CSV_SAMPLE_ROWS && start < head.size &&
           read_row(dialect, head, start, &sample->rows[sample->count]))
        start = sample->rows[sample->count++].next;
}
