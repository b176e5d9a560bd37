/* Describes a plan's input from a sample of its files. input_profile.h has the syntax. */
#include "base/writer.h"
#include "format/common/block_iterator.h"
#include "format/common/string_util.h"
#include "gather/classify.h"
#include "gather/header_compare.h"
#include "gather/order_check.h"
#include "gather/table_row.h"
#include "plan/plan.h"

#include <stdio.h>

enum { MAX_SAMPLED_FILES = 16, MAX_SAMPLED_ROWS = 1000 };

constexpr size_t SAMPLE_SIZE = 64 * SM_KIB;

struct sampler {
    struct sm_buffer description;
    struct sm_input_profile names; /* only its columns are used */
    bool shows_header;             /* the view does */
    bool has_one_record_splits;
    struct sm_file *file;
    struct sm_bytes columns; /* its row of names, if it is a table */
    struct sm_bytes body;    /* the sample of `file` */
};

static void add_entry(struct sampler *sampler, enum sm_description_tag tag, struct sm_bytes value)
{
    sm_buffer_printf(&sampler->description, "%c %zu ", tag, value.size);
    sm_buffer_add(&sampler->description, value.data, value.size);
    sm_buffer_add(&sampler->description, "\n", 1);
}

static void add_number_entry(struct sampler *sampler, enum sm_description_tag tag, uint64_t number)
{
    char text[24];

    (void)snprintf(text, sizeof text, "%" PRIu64, number);
    add_entry(sampler, tag, sm_bytes_of(text));
}

static int add_name(struct sampler *sampler, struct sm_bytes name, struct sm_error *err)
{
    return name.size ? SM_PUSH(sampler->names.columns, err, (struct sm_column_name){.text = name})
                     : 0;
}

/* Takes the text between the next two quotes. */
static struct sm_bytes take_quoted(struct sm_bytes *rest)
{
    (void)sm_take_until(rest, '"');
    return sm_take_until(rest, '"');
}

/* `list` is what the format's name_columns wrote: names in quotes or on lines, or Avro's schema. */
static int add_listed_names(struct sampler *sampler, struct sm_bytes list, struct sm_error *err)
{
    bool is_schema = sm_get_builtin_hooks(sampler->file->format->name)->has_json_schema;
    const char *key = "\"name\"";

    while (list.size) {
        const char *found = is_schema ? memmem(list.data, list.size, key, strlen(key)) : nullptr;

        if (is_schema && !found)
            break;
        if (found)
            list = sm_bytes_from(list, (size_t)(found - list.data) + strlen(key));
        if (add_name(sampler,
                     is_schema || list.data[0] == '"' ? take_quoted(&list)
                                                      : sm_take_until(&list, '\n'),
                     err) < 0)
            return -1;
    }
    return 0;
}

static void mark_value(struct sampler *sampler, struct sm_bytes value, struct sm_bytes column_name)
{
    struct sm_column_name *column =
        (struct sm_column_name *)sm_profile_find_column(&sampler->names, value);

    if (column) {
        column->is_value = true;
        column->is_own_value |= column == sm_profile_find_column(&sampler->names, column_name);
    }
}

static void mark_table_values(struct sampler *sampler)
{
    struct sm_table_row names = sm_read_table_row(sampler->columns, 0);
    struct sm_table_row row = {};

    for (size_t count = 0; count < MAX_SAMPLED_ROWS && row.next_offset < sampler->body.size;
         count++) {
        struct sm_table_row remaining_names = names;

        row = sm_read_table_row(sampler->body, row.next_offset);
        for (struct sm_bytes value, name;
             sm_take_table_cell(&row, &value) && sm_take_table_cell(&remaining_names, &name);)
            mark_value(sampler, value, name);
    }
}

static void mark_json_values(struct sampler *sampler)
{
    struct sm_bytes rest = sampler->body;

    for (struct sm_bytes member = {}; rest.size;) {
        struct sm_bytes string = take_quoted(&rest);

        if (sm_has_prefix(sm_trim((struct sm_bytes){rest.data, MIN(rest.size, 4)}), ":"))
            member = string;
        else if (member.size)
            mark_value(sampler, string, member);
    }
}

static bool contains_long_array(struct sm_bytes records)
{
    for (size_t offset = 0; offset < records.size; offset++)
        if (records.data[offset] == '[' && sm_is_long_json_array(sm_bytes_from(records, offset)))
            return true;
    return false;
}

/* Describes the columns, and notes which of their names occur as values. */
static int describe_columns(struct sampler *sampler, struct sm_bytes head, struct sm_error *err)
{
    struct sm_file *file = sampler->file;
    SM_AUTO_FREE struct sm_buffer list = {};

    sampler->names.columns.count = 0;
    if (file->format->name_columns) {
        if (sm_file_name_columns(file, head, &list, err) == 0 &&
            add_listed_names(sampler, sm_buffer_get_bytes(&list), err) < 0)
            return -1;
    } else if (sampler->shows_header && sm_is_table(file->format->name) &&
               file->layout.columns_size) {
        struct sm_table_row row = sm_read_table_row(sampler->columns, 0);

        for (struct sm_bytes name; sm_take_table_cell(&row, &name);)
            if (add_name(sampler, name, err) < 0)
                return -1;
    }
    sm_profile_sort_columns(&sampler->names);
    if (sampler->names.columns.count && !file->format->opaque)
        (file->format->name_columns ? mark_json_values : mark_table_values)(sampler);
    for (size_t index = 0; index < sampler->names.columns.count; index++) {
        const struct sm_column_name *column = &sampler->names.columns.items[index];

        add_entry(sampler,
                  column->is_own_value ? SM_TAG_OWN_VALUE
                  : column->is_value   ? SM_TAG_VALUE
                                       : SM_TAG_COLUMN,
                  column->text);
    }
    return 0;
}

/* Returns whether the sampled records violate the order that their header claims. */
static bool is_sample_unsorted(const struct sampler *sampler)
{
    struct sm_file *file = sampler->file;
    struct sm_order_check check = sm_make_order_check(file->format, file->preamble);
    SM_CLEANUP(sm_parser_context_free) struct sm_parser_context context;
    struct sm_block_iterator blocks = {
        &context, .window = {sampler->body.data, sampler->body.size, false, 0}};

    sm_parser_context_init(&context, file->format, sm_formats_get_options(file->formats),
                           &file->layout);
    context.parser.counting = true;
    while (check.order && sm_parse_next_block(&blocks)) {
        if (sm_order_is_violated(&check, sm_slice(blocks.window, 0, blocks.size)))
            return true;
        sm_order_track_records(&check, sm_slice(blocks.window, 0, blocks.size));
    }
    return false;
}

static bool has_binary_records(const struct sampler *sampler)
{
    const struct sm_file *file = sampler->file;

    if (file->layout.whole || sm_format_is_container(file->format) ||
        sm_get_builtin_hooks(file->format->name)->is_binary_stream)
        return false;
    return (!file->layout.terminator.size && !file->layout.header_size) ||
           sm_is_binary(sampler->body);
}

/* A command may well double the size of a record. */
static void describe_line_limit(struct sampler *sampler)
{
    const struct sm_file *file = sampler->file;
    size_t max_line_size = 0;

    if (!file->layout.terminator.size ||
        !memchr(file->layout.terminator.data, '\n', file->layout.terminator.size))
        return;
    for (struct sm_bytes rest = sampler->body; rest.size;) {
        size_t line_size = sm_take_until(&rest, '\n').size;

        max_line_size = MAX(max_line_size, line_size);
    }
    add_number_entry(sampler, SM_TAG_LINE_LIMIT,
                     sampler->has_one_record_splits ? UINT32_MAX : 2 * max_line_size);
}

/* Makes the sample of a UTF-16 table readable as rows, with its bytes in `narrow`. */
static int narrow_sample(struct sampler *sampler, struct sm_buffer *narrow, struct sm_error *err)
{
    const struct sm_file *file = sampler->file;
    unsigned encoding =
        sm_is_table(file->format->name) ? sm_get_line_style(&file->layout) & SM_UTF16 : 0;

    if (!encoding || !sampler->columns.size)
        return 0;
    sm_narrow_utf16(sampler->columns, encoding, narrow);
    size_t columns_size = narrow->size;
    sm_narrow_utf16(sampler->body, encoding, narrow);
    if (sm_buffer_check(narrow, err) < 0)
        return -1;
    sampler->columns = (struct sm_bytes){narrow->data, columns_size};
    sampler->body = (struct sm_bytes){narrow->data + columns_size, narrow->size - columns_size};
    return 0;
}

/* Corruption is left for whoever reads that file. */
static int sample_file(struct sampler *sampler, struct sm_file *file, struct sm_error *err)
{
    struct sm_range range = {.to = sm_stream_get_end(&file->stream)};
    size_t size = file->preamble.size + (file->format->has_contents ? 0 : SAMPLE_SIZE);
    SM_AUTO_FREE char *head = sm_new(size + 1, 1, err);
    ssize_t count = head ? sm_stream_read(&file->stream, &range, head, size, err) : -1;
    SM_AUTO_FREE struct sm_buffer narrow = {};

    if (count < (ssize_t)file->preamble.size)
        return count < 0 && err->code == ENOMEM ? -1 : 0;
    struct sm_bytes sample = {head, (size_t)count};
    sampler->file = file;
    sampler->body = sm_bytes_from(sample, file->preamble.size);
    sampler->columns = sm_file_get_columns(file);
    if (narrow_sample(sampler, &narrow, err) < 0 || describe_columns(sampler, sample, err) < 0)
        return -1;
    if (is_sample_unsorted(sampler))
        add_entry(sampler, SM_TAG_UNSORTED, sm_bytes_of(""));
    if (file->format->name_columns && !file->format->opaque &&
        contains_long_array(
            (struct sm_bytes){sampler->body.data, MIN(sampler->body.size, SM_PROBE_SIZE)}))
        add_entry(sampler, SM_TAG_LONG_ARRAYS, sm_bytes_of(""));
    describe_line_limit(sampler);
    if (has_binary_records(sampler))
        add_entry(sampler, SM_TAG_BINARY, sm_bytes_of(""));
    return 0;
}

static void describe_options(struct sampler *sampler, const struct sm_plan *plan)
{
    const struct sm_format_options *options = sm_formats_get_options(plan->dataset->formats);

    if (options->delimiter.size)
        add_entry(sampler, SM_TAG_DELIMITER, options->delimiter);
    if (options->record_length)
        add_number_entry(sampler, SM_TAG_RECORD_LENGTH, options->record_length);
    if (sm_is_reordering(&plan->settings) || plan->dataset->files.count > 1)
        add_entry(sampler, SM_TAG_MIXED, sm_bytes_of(""));
}

int sm_plan_describe_input(const struct sm_plan *plan, enum sm_view_kind kind,
                           struct sm_writer writer, struct sm_error *err)
{
    const struct sm_dataset *dataset = plan->dataset;
    struct sampler sampler = {.names.hooks = sm_get_builtin_hooks(""),
                              .shows_header = kind == SM_VIEW_DATA,
                              .has_one_record_splits = plan->settings.records == 1};
    size_t sampled_count = 0;
    int result = 0;

    describe_options(&sampler, plan);
    for (size_t index = 0;
         result == 0 && index < dataset->files.count && sampled_count < MAX_SAMPLED_FILES;
         index++) {
        if (dataset->summaries[index].is_empty)
            continue;
        struct sm_file *file = dataset->files.items[index];

        if (!sampled_count++)
            add_entry(&sampler, SM_TAG_FORMAT, sm_bytes_of(file->format->name));
        /* Only JSON has columns that the first file may lack. */
        if (sampled_count > 1 && (!file->format->name_columns || file->format->opaque))
            break;
        if (!file->error && !file->layout.whole &&
            (kind == SM_VIEW_DATA || kind == SM_VIEW_BODY || file->format->name_columns))
            result = sample_file(&sampler, file, err);
    }
    if (result == 0)
        result = sm_buffer_check(&sampler.description, err);
    if (result == 0)
        result = sm_write(writer, sm_buffer_get_bytes(&sampler.description), err);
    free(sampler.names.columns.items);
    sm_buffer_free(&sampler.description);
    return result;
}
