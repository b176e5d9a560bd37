#include "gather/input_profile.h"

#include "format/common/string_util.h"
#include "format/read_header.h"
#include "gather/header_compare.h"
#include "gather/table_row.h"

#include <strings.h>

int sm_profile_init(struct sm_input_profile *profile, const char *format_name, struct sm_error *err)
{
    static const struct sm_format_options options = {.quote = '"',
                                                     .escape = SM_NO_BYTE,
                                                     .header_records = SM_AUTO,
                                                     .max_record_size = UINT32_MAX,
                                                     .rules = SM_RULES};

    profile->pool = SM_STRING_POOL_INIT;
    profile->hooks = sm_get_builtin_hooks("");
    profile->stated_hooks = sm_get_builtin_hooks(format_name ? format_name : "");
    profile->formats = sm_formats_open(format_name, nullptr, nullptr, &options, err);
    if (profile->formats && format_name)
        profile->stated_format = sm_formats_find_by_name(profile->formats, format_name);
    return profile->formats ? 0 : -1;
}

void sm_profile_free(struct sm_input_profile *profile)
{
    sm_formats_close(profile->formats);
    free(profile->headers.items);
    free(profile->columns.items);
    sm_string_pool_free(&profile->pool);
}

static struct sm_bytes normalize_name(struct sm_bytes name)
{
    while (sm_take_prefix(&name, "#") || sm_take_prefix(&name, " ")) {
    }
    struct sm_bytes rest = name;
    if (sm_take_prefix(&rest, "[") && sm_parse_digits(sm_take_until(&rest, ']'), &(uint64_t){}))
        return rest;
    return name;
}

static int add_column(struct sm_input_profile *profile, struct sm_column_name column,
                      struct sm_error *err)
{
    column.text = normalize_name(column.text);
    return column.text.size ? SM_PUSH(profile->columns, err, column) : 0;
}

/* Returns a table's row of names, or the last line of another header if it is like "#CHROM\tPOS".
 */
static struct sm_bytes find_column_line(const struct sm_header *header)
{
    struct sm_bytes text = sm_trim(sm_get_header_columns(header));

    if (sm_is_table(header->format))
        return sm_get_header_columns(header);
    const char *newline = text.size ? memrchr(text.data, '\n', text.size) : nullptr;
    if (newline)
        text = sm_bytes_from(text, (size_t)(newline + 1 - text.data));
    return sm_has_prefix(text, "#") && sm_contains(text, "\t") ? text : sm_bytes_of("");
}

static void set_format(struct sm_input_profile *profile, const char *name)
{
    profile->is_format_known = *name;
    profile->hooks = sm_get_builtin_hooks(name);
}

int sm_profile_add_header(struct sm_input_profile *profile, const struct sm_header *header,
                          struct sm_error *err)
{
    size_t count = profile->headers.count;

    profile->has_mixed_quoting |= header->schema && sm_is_table(header->format);
    if (count && sm_bytes_equal(profile->headers.items[count - 1].text, header->text))
        return 0;
    if (SM_PUSH(profile->headers, err, *header) < 0)
        return -1;
    profile->headers.items[count].schema = 0; /* a command may quote its output differently */
    if (!profile->is_format_known)
        set_format(profile, header->format);

    struct sm_table_row row = sm_read_table_row(find_column_line(header), 0);
    if (!row.is_delimited &&
        add_column(profile, (struct sm_column_name){.text = row.text}, err) < 0)
        return -1;
    for (struct sm_bytes cell; sm_take_table_cell(&row, &cell);)
        if (add_column(profile, (struct sm_column_name){.text = cell}, err) < 0)
            return -1;
    return 0;
}

static int add_entry(struct sm_input_profile *profile, char tag, struct sm_bytes value,
                     struct sm_error *err)
{
    if (tag == SM_TAG_COLUMN || tag == SM_TAG_VALUE || tag == SM_TAG_OWN_VALUE)
        return add_column(
            profile, (struct sm_column_name){value, tag != SM_TAG_COLUMN, tag == SM_TAG_OWN_VALUE},
            err);
    if (tag == SM_TAG_FORMAT) {
        /* The interned copy ends with a NUL. */
        if (sm_string_pool_intern(&profile->pool, &value, err) < 0)
            return -1;
        set_format(profile, value.data);
    }
    if (tag == SM_TAG_DELIMITER)
        profile->delimiter = value;
    if (tag == SM_TAG_RECORD_LENGTH)
        (void)sm_parse_digits(value, &profile->record_length);
    if (tag == SM_TAG_LINE_LIMIT)
        (void)sm_parse_digits(value, &profile->line_limit);
    profile->is_binary |= tag == SM_TAG_BINARY;
    profile->has_long_arrays |= tag == SM_TAG_LONG_ARRAYS;
    profile->is_mixed |= tag == SM_TAG_MIXED;
    profile->is_unsorted |= tag == SM_TAG_UNSORTED;
    return 0;
}

int sm_profile_add_description(struct sm_input_profile *profile, struct sm_bytes description,
                               struct sm_error *err)
{
    if (description.size && sm_string_pool_intern(&profile->pool, &description, err) < 0)
        return -1;
    while (description.size) {
        struct sm_bytes tag = sm_take_until(&description, ' ');
        uint64_t size = 0;

        if (tag.size != 1 || !sm_parse_digits(sm_take_until(&description, ' '), &size) ||
            size >= description.size)
            return sm_fail(err, EBADMSG, "the description of the input is malformed");
        if (add_entry(profile, tag.data[0], (struct sm_bytes){description.data, size}, err) < 0)
            return -1;
        description = sm_bytes_from(description, size + 1);
    }
    return 0;
}

static int compare_columns(const void *first, const void *second)
{
    struct sm_bytes a = ((const struct sm_column_name *)first)->text;
    struct sm_bytes b = ((const struct sm_column_name *)second)->text;

    return a.size != b.size ? (a.size < b.size ? -1 : 1) : strncasecmp(a.data, b.data, a.size);
}

void sm_profile_sort_columns(struct sm_input_profile *profile)
{
    struct sm_column_name *columns = profile->columns.items;
    size_t last = 0;

    if (!profile->columns.count)
        return;
    qsort(columns, profile->columns.count, sizeof *columns, compare_columns);
    for (size_t index = 1; index < profile->columns.count; index++) {
        if (compare_columns(&columns[last], &columns[index]) != 0)
            columns[++last] = columns[index];
        columns[last].is_value |= columns[index].is_value;
        columns[last].is_own_value |= columns[index].is_own_value;
    }
    profile->columns.count = last + 1;
}

static const struct sm_column_name *search_columns(const struct sm_input_profile *profile,
                                                   struct sm_bytes name)
{
    struct sm_column_name key = {.text = name};

    return profile->columns.count ? bsearch(&key, profile->columns.items, profile->columns.count,
                                            sizeof key, compare_columns)
                                  : nullptr;
}

const struct sm_column_name *sm_profile_find_column(const struct sm_input_profile *profile,
                                                    struct sm_bytes cell)
{
    struct sm_bytes name = normalize_name(cell);
    const struct sm_column_name *column = search_columns(profile, name);

    if (column || profile->hooks->is_delimited)
        return column;
    return search_columns(profile, sm_take_until(&name, '.'));
}

const struct sm_header *sm_profile_find_header(const struct sm_input_profile *profile,
                                               struct sm_bytes head)
{
    const struct sm_header *longest = nullptr;

    for (size_t index = 0; index < profile->headers.count; index++) {
        const struct sm_header *header = &profile->headers.items[index];

        if ((!longest || header->text.size > longest->text.size) &&
            sm_starts_with(head, header->text))
            longest = header;
    }
    return longest;
}

enum sm_verdict sm_read_output_header(const struct sm_input_profile *profile,
                                      const struct sm_header *known_header, bool is_like_input,
                                      struct sm_probe *probe)
{
    struct sm_format_options options = *sm_formats_get_options(profile->formats);
    const struct sm_header *input = profile->headers.items;
    struct sm_layout pinned = {};

    if (known_header)
        pinned = (struct sm_layout){.header_size = known_header->text.size,
                                    .title_size = known_header->title_size,
                                    .columns_size = known_header->columns_size};
    if (is_like_input && input && strcmp(input->format, probe->format->name) == 0) {
        options.records_at = sm_bytes_of(input->records_at ? input->records_at : "");
        probe->input_header = input->text;
    }
    probe->name = sm_bytes_of("");
    probe->pinned_format = probe->format;
    probe->pinned_layout = known_header ? &pinned : nullptr;
    enum sm_verdict verdict = sm_header_read(&options, probe);
    probe->pinned_layout = nullptr;
    return verdict;
}
