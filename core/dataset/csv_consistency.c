/* In one export, all files have the same header, or none has one, or only the first has. So a first
 * row that was assumed to be a header without evidence is data if it differs from the first rows of
 * the adjacent files. */
#include "dataset/consistency.h"

#include "format/common/rules.h"
#include "format/csv/quoting_compatibility.h"
#include "format/csv/tokenizer.h"
#include "format/csv/type_inference.h"

#include <strings.h>

#define DIGITS "0123456789"

/* The quadratic comparison of two first rows stops here. */
enum { COMPARED_CELLS = 64 };

static bool is_part(const char *name)
{
    return strncmp(name, "part-", strlen("part-")) == 0;
}

/* data_0_1 and export-003 are numbered by a program. table1 and sales2024 may be different
 * tables. */
static bool is_numbered(const char *name)
{
    const char *first = strpbrk(name, DIGITS);

    return first && (*first == '0' || strpbrk(first + strspn(first, DIGITS), DIGITS));
}

static bool differ_only_in_digits(const char *a, const char *b)
{
    for (;; a++, b++) {
        size_t a_digits = strspn(a, DIGITS);
        size_t b_digits = strspn(b, DIGITS);

        a += a_digits;
        b += b_digits;
        if (*a != *b || !a_digits != !b_digits)
            return false;
        if (!*a)
            return true;
    }
}

static struct sm_bytes get_directory(const struct sm_file *file)
{
    const char *path = file->source.path;

    return (struct sm_bytes){path, (size_t)(basename(path) - path)};
}

static bool are_parts(const struct sm_file *a, const struct sm_file *b)
{
    return is_part(basename(a->source.path)) && is_part(basename(b->source.path)) &&
           sm_bytes_equal(get_directory(a), get_directory(b));
}

static bool are_siblings(const struct sm_file *a, const struct sm_file *b)
{
    const char *a_name = basename(a->source.path);
    const char *b_name = basename(b->source.path);

    if (a->format != b->format || !sm_csv_has_same_shape(&a->layout, &b->layout))
        return false;
    return are_parts(a, b) ||
           (sm_bytes_equal(get_directory(a), get_directory(b)) &&
            (is_numbered(a_name) || is_numbered(b_name)) && differ_only_in_digits(a_name, b_name));
}

static size_t list_names(const struct sm_dataset *dataset, const struct sm_file *file,
                         char names[COMPARED_CELLS][SM_CSV_TEXT_SIZE])
{
    struct sm_csv_dialect dialect = sm_csv_get_dialect(&dataset->settings.parsing, &file->layout);
    struct sm_bytes columns = sm_file_get_columns(file);
    struct sm_window row = {columns.data, columns.size, true, 0};
    struct sm_csv_cell cell = {};
    size_t count = 0;

    while (!cell.ends_row && count < COMPARED_CELLS)
        sm_csv_copy_text(&dialect, sm_csv_next_cell(&dialect, row, &cell), names[count++]);
    return count;
}

/* Headers of one table share most of their names, even if some were changed or moved. */
static bool have_similar_first_rows(const struct sm_dataset *dataset, const struct sm_file *a,
                                    const struct sm_file *b)
{
    char a_names[COMPARED_CELLS][SM_CSV_TEXT_SIZE];
    char b_names[COMPARED_CELLS][SM_CSV_TEXT_SIZE];
    size_t shared = 0;

    if (b->layout.lacks_header)
        return false;
    if (sm_bytes_equal(sm_file_get_columns(a), sm_file_get_columns(b)))
        return true;

    size_t a_count = list_names(dataset, a, a_names);
    size_t b_count = list_names(dataset, b, b_names);
    for (size_t i = 0; i < a_count; i++) {
        size_t k = 0;

        while (k < b_count && strcasecmp(a_names[i], b_names[k]) != 0)
            k++;
        shared += k < b_count;
    }
    return 2 * shared > a_count;
}

static bool has_first_row(const struct sm_file *file)
{
    return !file->error && (file->layout.lacks_header ||
                            (file->layout.header_taken && sm_file_get_columns(file).size));
}

/* `neighbours` holds the nearest files before and after `file` that have a first row; each may be
 * null. */
static bool is_first_row_data(const struct sm_dataset *dataset, const struct sm_file *file,
                              struct sm_file *const neighbours[2])
{
    bool has_sibling = false;

    if (file->format != &sm_format_csv || !(file->layout.dialect & SM_CSV_HEADER_ASSUMED))
        return false;
    for (size_t side = 0; side < 2; side++) {
        if (!neighbours[side] || !are_siblings(file, neighbours[side]))
            continue;
        if (have_similar_first_rows(dataset, file, neighbours[side]))
            return false;
        has_sibling = true;
    }
    return has_sibling;
}

static int drop_header(struct sm_dataset *dataset, struct sm_file *file, struct sm_error *err)
{
    /* Rows classified as titles are data too. The format restores a BOM or a "sep=" line. */
    struct sm_layout saved_layout = {.dialect = file->layout.dialect & ~SM_CSV_HEADER_ASSUMED,
                                     .lacks_header = true};

    return sm_file_probe_again(file, &dataset->opener, &saved_layout, err);
}

static int check_parts(const struct sm_dataset *dataset, struct sm_error *err)
{
    const struct sm_file *sibling = nullptr;

    for (size_t i = 0; i < dataset->files.count; i++) {
        const struct sm_file *file = dataset->files.items[i];

        if (!has_first_row(file) || !is_part(basename(file->source.path)) ||
            file->layout.lacks_header)
            continue;
        if (sibling && are_parts(sibling, file) &&
            !sm_bytes_equal(sm_file_get_columns(sibling), sm_file_get_columns(file)))
            return sm_fail_in(err, EBADMSG, file->source.path,
                              "its first row differs from that of %s, so it may be data; give "
                              "--header 0 if it is, or --header 1 if it is a header",
                              SM_ESCAPED(sibling->source.path));
        sibling = file;
    }
    return 0;
}

static bool is_table(const struct sm_file *file)
{
    return file->format == &sm_format_csv && !file->error;
}

/* Returns 1 if no single quoting parses the first bytes of all CSV files, 0 if one does, or -1 with
 * `err` filled. */
static int find_quoting_conflict(const struct sm_dataset *dataset, struct sm_error *err)
{
    struct sm_csv_quoting_constraints constraints = {};
    int result = 0;

    for (size_t i = 0; result == 0 && i < dataset->files.count; i++) {
        struct sm_file *file = dataset->files.items[i];
        [[gnu::cleanup(sm_decompressor_free)]] struct sm_decompressor head = {};

        if (!is_table(file))
            continue;
        size_t size = file->preamble.size + SM_PROBE_SIZE;
        if (sm_head_extend(&head, &file->source, file->stream.codec, size, err) < 0)
            result = err->code == EBADMSG ? 0 : -1;
        else
            result = !sm_csv_add_quoting_constraints(
                &constraints, &dataset->settings.parsing, &file->layout,
                (struct sm_window){head.decoded.data, MIN(head.decoded.size, size),
                                   head.decoded.size <= size, 0});
    }
    return result;
}

int sm_dataset_compare_quoting(struct sm_dataset *dataset, struct sm_error *err)
{
    const struct sm_format_options *options = &dataset->settings.parsing;
    struct sm_file **files = dataset->files.items;
    unsigned feature_union = 0;
    unsigned feature_intersection = ~0U;

    for (size_t i = 0; sm_get_rules(options).detects_csv_dialect && i < dataset->files.count; i++) {
        if (!is_table(files[i]))
            continue;
        feature_union |= sm_csv_get_quoting_features(options, &files[i]->layout);
        feature_intersection &= sm_csv_get_quoting_features(options, &files[i]->layout);
    }
    int result = feature_union & ~feature_intersection ? find_quoting_conflict(dataset, err) : 0;
    for (size_t i = 0; result > 0 && i < dataset->files.count; i++)
        if (is_table(files[i]))
            files[i]->layout.schema = sm_csv_get_quoting_features(options, &files[i]->layout);
    return MIN(result, 0);
}

int sm_dataset_check_csv_headers(struct sm_dataset *dataset, struct sm_error *err)
{
    struct sm_file **files = dataset->files.items;
    struct sm_file *neighbours[2] = {nullptr, nullptr};
    size_t next = 0;

    for (size_t i = 0; i < dataset->files.count; i = next) {
        for (next = i + 1; next < dataset->files.count && !has_first_row(files[next]);)
            next++;
        if (!has_first_row(files[i]))
            continue;
        neighbours[1] = next < dataset->files.count ? files[next] : nullptr;
        if (is_first_row_data(dataset, files[i], neighbours) &&
            drop_header(dataset, files[i], err) < 0)
            return -1;
        neighbours[0] = files[i];
    }
    return check_parts(dataset, err);
}
