/* The field accessor of CSV: selects a cell by column name or number. If the argument is both a
 * number and a column's name, the name takes precedence. */
#include "format/common/field_accessor.h"
#include "format/common/parser_context.h"
#include "format/common/simd_masks.h"
#include "format/common/string_util.h"
#include "format/csv/tokenizer.h"

static bool is_simple(const struct sm_csv_dialect *dialect)
{
    return dialect->separator.size == 1 && dialect->quoting.escape == SM_NO_BYTE &&
           !dialect->quoting.skips_spaces;
}

/* Sets `*cell_end` to the end of the cell at `at`. Returns the start of the next cell, or null
 * after the last. */
static const char *skip_cell(const struct sm_csv_dialect *dialect, const char *at, const char *end,
                             const char **cell_end)
{
    if (is_simple(dialect)) {
        while (at < end && (unsigned char)*at == dialect->quoting.quote) {
            at = memchr(at + 1, *at, (size_t)(end - at - 1));
            at = at ? at + 1 : end;
        }
        at = memchr(at, dialect->separator.data[0], (size_t)(end - at));
        *cell_end = at ? at : end;
        return at ? at + 1 : nullptr;
    }

    struct sm_csv_cell cell;
    (void)sm_csv_read_cell(dialect, (struct sm_window){at, (size_t)(end - at), true, 0}, 0, &cell);
    *cell_end = at + cell.end;
    return cell.ends_row ? nullptr : at + cell.next;
}

/* Returns `name` without surrounding spaces or the # of a commented header. */
static struct sm_bytes trim_name(struct sm_bytes name)
{
    while (name.size && (name.data[0] == ' ' || name.data[0] == '#'))
        name = sm_bytes_from(name, 1);
    while (name.size && (unsigned char)name.data[name.size - 1] <= ' ')
        name.size--;
    return name;
}

struct name_search {
    size_t exact; /* column numbers of the first matches, or 0 */
    size_t trimmed;
    size_t in_other_case;
    size_t width;
};

/* Fills `search`, and lists all `names` in `seen` for a message. */
static void search_names(const struct sm_csv_dialect *dialect, struct sm_window names,
                         const char *requested, struct name_search *search, struct sm_buffer *seen)
{
    SM_AUTO_FREE struct sm_buffer buffer = {};
    struct sm_csv_cell cell = {.ends_row = true};

    for (size_t number = 1; cell.next < names.size || !cell.ends_row;
         number = cell.ends_row ? 1 : number + 1) {
        buffer.size = 0;

        struct sm_bytes name =
            sm_csv_unquote_cell(dialect, sm_csv_next_cell(dialect, names, &cell), &buffer);
        if (!search->exact && sm_equals(name, requested))
            search->exact = number;
        if (!search->trimmed && sm_equals(trim_name(name), requested))
            search->trimmed = number;
        if (!search->in_other_case && sm_equals_ignoring_case(trim_name(name), requested))
            search->in_other_case = number;
        search->width = MAX(search->width, number);
        sm_buffer_printf(seen, "%s%.*s", cell.start ? ", " : "", (int)MIN(name.size, 64),
                         name.size ? name.data : "");
    }
    seen->failed |= buffer.failed;
}

/* Sets `field->column_name` from cell `number` of the first row of `names`, unless that is blank.
 */
static int copy_column_name(struct sm_field *field, const struct sm_csv_dialect *dialect,
                            struct sm_window names, size_t number, struct sm_error *err)
{
    SM_AUTO_FREE struct sm_buffer buffer = {};
    struct sm_csv_cell cell = {};
    struct sm_bytes name = {};

    for (; number && !cell.ends_row; number--)
        name = sm_csv_next_cell(dialect, names, &cell);
    if (number || !name.size)
        return 0;
    name = trim_name(sm_csv_unquote_cell(dialect, name, &buffer));
    if (buffer.failed || (name.size && !(field->column_name = strndup(name.data, name.size))))
        return sm_fail_memory(err);
    return 0;
}

static int find_column(struct sm_field *field, const struct sm_csv_dialect *dialect,
                       struct sm_error *err)
{
    const struct sm_key_source_file *file = field->file;
    struct sm_layout layout = *file->layout;
    struct sm_bytes names = {file->preamble.data + layout.title_size, layout.columns_size};
    SM_AUTO_FREE struct sm_buffer seen = {};
    struct name_search search = {};
    SM_CLEANUP(sm_parser_context_free) struct sm_parser_context context;

    sm_parser_context_init(&context, file->format, file->options, &layout);
    if (sm_convert_to_utf8(&context.parser, 0, &names) != SM_DONE)
        return sm_fail_in(err, context.error.code, file->path, "in the header, %s",
                          context.error.text);
    struct sm_window window = {names.data, names.size, true, 0};

    search_names(dialect, window, field->name, &search, &seen);
    if (sm_buffer_check(&seen, err) < 0)
        return -1;
    size_t unnamed = dialect->has_row_names && (search.width + 1) % SM_CSV_WIDTHS == dialect->width;
    search.width += unnamed;
    size_t named = search.exact     ? search.exact
                   : search.trimmed ? search.trimmed
                                    : search.in_other_case;
    if (named)
        field->number = unnamed + named;
    if (field->number && field->number <= search.width)
        return search.exact || search.trimmed
                   ? 0
                   : copy_column_name(field, dialect, window, field->number - unnamed, err);
    return sm_fail_in(err, EINVAL, file->path,
                      "%s '%s': there is no such column; the %zu columns are %s", field->option,
                      SM_ESCAPED(field->name), search.width, SM_ESCAPED(seen.data));
}

static int bind_column(struct sm_field *field, struct sm_error *err)
{
    const struct sm_key_source_file *file = field->file;
    struct sm_csv_dialect *dialect = sm_new(1, sizeof *dialect, err);

    field->state = dialect;
    if (!dialect)
        return -1;
    *dialect = sm_csv_get_dialect(file->options, file->layout);
    /* Records are always emitted as UTF-8. */
    dialect->style &= ~(unsigned)SM_UTF16;
    if (file->layout->columns_size)
        return find_column(field, dialect, err);
    /* If no header was detected, ruled out or disabled, the file has no rows. */
    if (field->number || (!file->layout->lacks_header && file->options->header_records != 0))
        return 0;
    return sm_fail_in(err, EINVAL, file->path,
                      "%s '%s': the file has no header; give a column's number, from 1, or "
                      "--header 1 if the first row names the columns",
                      field->option, SM_ESCAPED(field->name));
}

enum { VECTOR_SIZE = 16 };

/* Bit i of the result says whether byte i of VECTOR_SIZE bytes equals `byte`. */
SM_ALWAYS_INLINE unsigned match_vector(const char *bytes, char byte)
{
#ifdef __x86_64__
    return (unsigned)_mm_movemask_epi8(
        _mm_cmpeq_epi8(_mm_loadu_si128((const __m128i_u *)bytes), _mm_set1_epi8(byte)));
#else
    unsigned mask = 0;

    for (unsigned at = 0; at < VECTOR_SIZE; at += 8)
        mask |= (unsigned)sm_match_word(bytes + at, byte) << at;
    return mask;
#endif
}

/* Scans a vector at a time until a quote or the last partial vector. Returns true, with `*value`
 * set, if it finds cell `*number` counted from `*at`. Otherwise advances `*at` and decrements
 * `*number` by the cells that it skipped. */
static bool find_unquoted_cell(const struct sm_csv_dialect *dialect, const char **at,
                               const char *end, size_t *number, struct sm_bytes *value)
{
    int quote = dialect->quoting.quote;
    char separator = dialect->separator.data[0];

    for (const char *vector = *at; end - vector >= VECTOR_SIZE; vector += VECTOR_SIZE) {
        unsigned quotes = quote == SM_NO_BYTE ? 0 : match_vector(vector, (char)quote);
        unsigned separators = match_vector(vector, separator) & ((quotes & -quotes) - 1);

        for (; separators; separators &= separators - 1) {
            const char *cell_end = vector + (unsigned)__builtin_ctz(separators);
            if (*number == 1) {
                *value = (struct sm_bytes){*at, (size_t)(cell_end - *at)};
                return true;
            }
            *at = cell_end + 1;
            --*number;
        }
        if (quotes)
            break;
    }
    return false;
}

static bool find_cell(const struct sm_field *field, const struct sm_record *record,
                      struct sm_buffer *buffer, struct sm_bytes *value)
{
    const struct sm_csv_dialect *dialect = field->state;
    const char *at = record->value.data;
    const char *end = at + record->value.size;
    size_t number = field->number;

    if (is_simple(dialect) && find_unquoted_cell(dialect, &at, end, &number, value))
        return true;

    const char *cell_end = end;
    for (; number > 1 && at; number--)
        at = skip_cell(dialect, at, end, &cell_end);
    if (!at)
        return false;
    (void)skip_cell(dialect, at, end, &cell_end);
    *value = sm_csv_unquote_cell(dialect, (struct sm_bytes){at, (size_t)(cell_end - at)}, buffer);
    return true;
}

const struct sm_fields sm_csv_fields = {.bind = bind_column, .find = find_cell};
