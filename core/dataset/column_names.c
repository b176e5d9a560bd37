/* Collects the input's column names from a sample of its files. */
#include "dataset/dataset.h"

#include "format/common/string_util.h"

enum { SAMPLED_FILES = 64, SAMPLED_SIZE = 64 * SM_KIB };

int sm_file_name_columns(struct sm_file *file, struct sm_bytes head, struct sm_buffer *out,
                         struct sm_error *err)
{
    [[gnu::cleanup(sm_parser_context_free)]] struct sm_parser_context context;

    sm_parser_context_init(&context, file->format, file->keyed.options, &file->layout);
    context.parser.file = &file->stored;
    context.written = out;
    if (file->format->name_columns(&context.parser,
                                   (struct sm_window){head.data, head.size, false, 0}) != SM_DONE)
        return sm_fail_in(err, context.error.code, file->source.path, "%s", context.error.text);
    return 0;
}

static int add_column_names(struct sm_file *file, struct sm_buffer *out, struct sm_error *err)
{
    struct sm_range range = {.to = sm_stream_get_end(&file->stream)};
    size_t size = file->preamble.size + SAMPLED_SIZE;
    SM_AUTO_FREE char *head = sm_new(size, 1, err);
    ssize_t count = head ? sm_stream_read(&file->stream, &range, head, size, err) : -1;

    if (count < (ssize_t)file->preamble.size)
        return count < 0 ? -1 : 0;
    return sm_file_name_columns(file, (struct sm_bytes){head, (size_t)count}, out, err);
}

static void add_partition_names(const char *partition, struct sm_buffer *out)
{
    for (const char *name = partition; name; name = strchr(name, '/')) {
        name += *name == '/';
        sm_buffer_printf(out, "%.*s\n", (int)strcspn(name, "="), name);
    }
}

/* Ignores corruption, which is reported when that file is read. */
static int sample_columns(void *context, struct sm_error *err)
{
    struct sm_dataset *dataset = context;
    struct sm_buffer *out = &dataset->columns;

    sm_buffer_free(out);
    for (size_t i = 0, left = SAMPLED_FILES; left && i < dataset->files.count; i++) {
        if (dataset->summaries[i].is_empty || dataset->summaries[i].is_like_previous)
            continue;
        struct sm_file *file = dataset->files.items[i];
        struct sm_bytes columns = sm_file_get_columns(file);

        left--;
        add_partition_names(file->partition, out);
        if (!file->format->name_columns)
            sm_buffer_add(out, columns.data, columns.size);
        else if (!file->error && add_column_names(file, out, err) < 0 && err->code != EBADMSG)
            return -1;
        sm_buffer_add(out, "\n", 1);
    }
    return sm_buffer_check(out, err);
}

int sm_dataset_has_column(struct sm_dataset *dataset, const char *name, struct sm_error *err)
{
    const struct sm_buffer *columns = &dataset->columns;

    if (sm_once(&dataset->columns_sampled, sample_columns, dataset, err) < 0)
        return -1;
    /* A word search, not a CSV parse: the list mixes header rows of any dialect, Avro schemas and
     * single names, and the reader of the mount may infer another dialect than ours. */
    for (size_t start = 0, end = 0; end < columns->size; end++) {
        if (!strchr(",;|^\t\001\r\n\"'", columns->data[end]))
            continue;
        while (start < end && columns->data[start] == ' ')
            start++;
        if (sm_equals_ignoring_case((struct sm_bytes){columns->data + start, end - start}, name))
            return 1;
        start = end + 1;
    }
    return 0;
}
