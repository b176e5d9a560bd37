/* Previews a Parquet file: the types of its top-level columns, and the first rows of its first row
 * group. */
#include "base/parallel.h"
#include "format/parquet/first_values.h"
#include "format/parquet/footer.h"
#include "format/parquet/parquet.h"
#include "format/schema/value_text.h"

enum { MAX_DEPTH = 64, MAX_DECODED_COLUMNS = 32 };

static const char *const codec_names[] = {"uncompressed", "snappy", "gzip", "lzo",
                                          "brotli",       "lz4",    "zstd", "lz4_raw"};

/* ---- Types ------------------------------------------------------------------------------ */

static void append_type(struct sm_byte_reader *in, const struct sm_parquet_element *element,
                        int depth, struct sm_buffer *out);

/* Reads the children of `group`, and appends their types with commas between. */
static void append_children(struct sm_byte_reader *in, const struct sm_parquet_element *group,
                            bool has_names, int depth, struct sm_buffer *out)
{
    in->overrun |= depth > MAX_DEPTH;
    for (int64_t i = 0; i < group->integers[ELEMENT_CHILD_COUNT] && !in->overrun; i++) {
        struct sm_parquet_element child = sm_parquet_read_element(in);

        sm_buffer_printf(out, "%s", i ? ", " : "");
        if (has_names)
            sm_buffer_printf(out, "%.*s: ", SM_IDENTIFIER(child.name));
        append_type(in, &child, depth + 1, out);
    }
}

/* The only child of a LIST or MAP is a repeated field. It wraps the element, or the key and value,
 * except in a legacy list, where it is the element. */
static void append_collection(struct sm_byte_reader *in, int logical_id, int depth,
                              struct sm_buffer *out)
{
    struct sm_parquet_element entry = sm_parquet_read_element(in);

    entry.integers[ELEMENT_REPETITION] = ABSENT;
    sm_buffer_printf(out, "%s<", logical_id == MAP ? "map" : "list");
    if (logical_id == MAP || entry.integers[ELEMENT_CHILD_COUNT] == 1)
        append_children(in, &entry, false, depth, out);
    else
        append_type(in, &entry, depth + 1, out);
    sm_buffer_printf(out, ">");
}

/* Appends the type of `element`, and reads its descendants from `in`. */
static void append_type(struct sm_byte_reader *in, const struct sm_parquet_element *element,
                        int depth, struct sm_buffer *out)
{
    int64_t repetition = element->integers[ELEMENT_REPETITION];
    int64_t child_count = element->integers[ELEMENT_CHILD_COUNT];
    int logical_id = element->logical.id;

    sm_buffer_printf(out, "%s", repetition == REPEATED ? "list<" : "");
    if (child_count == 1 && (logical_id == LIST || logical_id == MAP)) {
        append_collection(in, logical_id, depth, out);
    } else if (child_count > 0) {
        sm_buffer_printf(out, "struct<");
        append_children(in, element, true, depth, out);
        sm_buffer_printf(out, ">");
    } else {
        sm_parquet_append_leaf_type(element, out);
    }
    sm_buffer_printf(out, "%s", repetition == REPEATED ? ">" : repetition == OPTIONAL ? "?" : "");
}

/* ---- Rows ------------------------------------------------------------------------------- */

struct columns {
    const struct sm_stored *file;
    size_t count;
    struct sm_parquet_chunk chunks[MAX_DECODED_COLUMNS];
    size_t leaf_indexes[MAX_DECODED_COLUMNS]; /* of each one's first ColumnChunk in a row group */
};

static void free_columns(struct columns *columns)
{
    for (size_t i = 0; i < columns->count; i++)
        for (size_t row = 0; row < SM_PREVIEW_ROWS; row++)
            sm_buffer_free(&columns->chunks[i].values[row]);
}

/* Counts the elements without children from `in` up to `end`. */
static size_t count_leaves(struct sm_byte_reader in, const char *end)
{
    size_t count = 0;

    while (in.rest.data < end && !in.overrun)
        count += sm_parquet_read_element(&in).integers[ELEMENT_CHILD_COUNT] <= 0;
    return count;
}

static void add_columns(struct sm_bytes elements, struct columns *columns,
                        struct sm_preview *preview)
{
    struct sm_byte_reader in = {.rest = elements};
    SM_AUTO_FREE struct sm_buffer type = {};

    (void)sm_thrift_read_list(&in, SM_THRIFT_LIST);
    sm_thrift_skip(&in, SM_THRIFT_STRUCT);
    for (size_t leaf_index = 0; in.rest.size && !in.overrun;) {
        struct sm_byte_reader start = in;
        struct sm_parquet_element element = sm_parquet_read_element(&in);

        type.size = 0;
        append_type(&in, &element, 0, &type);
        sm_preview_add_column(preview, element.name,
                              in.overrun ? sm_bytes_of("unknown") : sm_buffer_get_bytes(&type));
        if (columns->count == MAX_DECODED_COLUMNS)
            continue;
        columns->leaf_indexes[columns->count] = leaf_index;
        columns->chunks[columns->count++].element = element;
        leaf_index += count_leaves(start, in.rest.data);
    }
    preview->failed |= type.failed;
}

static void locate_chunks(struct sm_parquet_reader *reader, const struct sm_chapter *row_group,
                          struct columns *columns)
{
    const struct sm_parquet_group *notes = (const void *)row_group->notes;
    struct sm_byte_reader *in = &reader->in;

    in->rest = sm_bytes_from(reader->text, notes->metadata.offset);
    size_t leaf_count = sm_thrift_read_list(in, sm_thrift_find_field(in, SM_GROUP_CHUNKS));

    for (size_t leaf = 0, column = 0; leaf < leaf_count && column < columns->count; leaf++) {
        struct sm_parquet_extent extent = {.start = INT64_MAX};

        sm_parquet_read_chunk(reader, &extent);
        if (leaf != columns->leaf_indexes[column])
            continue;
        struct sm_parquet_chunk *chunk = &columns->chunks[column++];
        chunk->start = (uint64_t)extent.start;
        chunk->end = (uint64_t)extent.end;
        chunk->codec = sm_bytes_of(GET_NAME(codec_names, extent.codec));
    }
}

static int read_column(void *context, size_t index, struct sm_error *err)
{
    struct columns *columns = context;
    struct sm_parquet_chunk *chunk = &columns->chunks[index];
    const int64_t *integers = chunk->element.integers;

    if (integers[ELEMENT_CHILD_COUNT] > 0 || integers[ELEMENT_REPETITION] == REPEATED)
        return 0;
    return sm_parquet_read_first_values(columns->file, chunk, err);
}

static void add_rows(const struct columns *columns, size_t row_count, struct sm_preview *preview)
{
    for (size_t row = 0; row < row_count; row++, preview->record_count++) {
        for (size_t i = 0; i < columns->count; i++) {
            const struct sm_buffer *value = &columns->chunks[i].values[row];
            bool is_decoded = row < columns->chunks[i].value_count;

            sm_preview_set_cell(preview, i,
                                is_decoded ? sm_buffer_get_bytes(value)
                                           : sm_bytes_of(SM_UNDECODED_VALUE));
            preview->failed |= value->failed;
        }
    }
}

enum sm_verdict sm_parquet_preview(struct sm_parser *parser, struct sm_excerpt file,
                                   size_t thread_count, struct sm_preview *preview)
{
    SM_CLEANUP(free_columns) struct columns columns = {.file = file.file};
    struct sm_parquet_reader reader;
    struct sm_error err;

    if (sm_parquet_reader_open(&reader, parser, file) != SM_DONE)
        return SM_FAILED;
    add_columns(reader.fields[SM_FILE_SCHEMA], &columns, preview);
    preview->max_cell_count = columns.count;
    sm_preview_add_number(preview, "row_groups", file.chapter_count);
    if (file.chapter_count && columns.count) {
        locate_chunks(&reader, file.chapters, &columns);
        if (columns.chunks->codec.size)
            sm_preview_add_property(preview, "compression", columns.chunks->codec);
        if (sm_parallel_for(thread_count, columns.count, read_column, &columns, &err) < 0)
            return parser->reject(parser, err.code, 0, "%s", err.message);
        add_rows(&columns, MIN(file.chapters->records, SM_PREVIEW_ROWS), preview);
    }
    struct sm_byte_reader writer = {.rest = reader.fields[SM_FILE_WRITER]};
    if (writer.rest.size)
        sm_preview_add_property(preview, "writer",
                                sm_thrift_read_binary(&writer, SM_THRIFT_BINARY));
    return SM_DONE;
}
