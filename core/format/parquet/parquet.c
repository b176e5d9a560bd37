/* The parquet format: row groups, then a Thrift footer with their offsets.
 *
 * Each non-empty row group becomes one struct sm_chapter. It extends to the start of the next row
 * group, so anything that a writer appends to a row group stays with it. Only the footer is
 * read. */
#include "format/parquet/parquet.h"

#include "codec/endian.h"
#include "format/common/binary_detection.h"
#include "format/common/parser_context.h"
#include "format/common/rules.h"
#include "format/common/string_util.h"
#include "format/parquet/column_types.h"
#include "format/parquet/footer.h"
#include "format/parquet/key_value_metadata.h"

#include <xxhash.h>

#define ENCRYPTED_MAGIC "PARE"

/* Over twice what Arrow and parquet-java read by default. */
constexpr size_t MAX_FOOTER_SIZE = 256 * SM_MIB;

enum {
    FIRST_FIELD = 1 << 4 | SM_THRIFT_I32,
    END_SIZE = 4 + SM_PARQUET_MAGIC_SIZE, /* the footer's size, then the magic */
    /* The most that one row group can add to the row count, the list header and the key-value
     * metadata. */
    FOOTER_GROWTH = 2 * SM_VARINT_SIZE + SM_PROPERTIES_GROWTH,
};

/* A text file can start with either magic, but lacks the byte that starts a page header or the
 * footer. */
static enum sm_verdict parquet_recognise(struct sm_parser *parser, struct sm_window head,
                                         enum sm_clue clue, bool *matches)
{
    if (clue == SM_BY_MAGIC && sm_has_prefix(sm_window_bytes(head), SM_PARQUET_MAGIC))
        *matches = memchr(head.data, FIRST_FIELD, MIN(head.size, SM_PROBE_SIZE)) != nullptr;
    else if (clue == SM_BY_MAGIC && sm_has_prefix(sm_window_bytes(head), ENCRYPTED_MAGIC))
        *matches =
            sm_has_nul_bytes(head) && sm_ends_with(parser->tail, sm_bytes_of(ENCRYPTED_MAGIC));
    return SM_DONE;
}

static uint32_t get_footer_offset(const struct sm_parquet_reader *reader)
{
    return (uint32_t)(reader->text.size - reader->in.rest.size);
}

static enum sm_verdict reject_at(const struct sm_parquet_reader *reader, uint32_t offset,
                                 const char *cause)
{
    return sm_reject(reader->parser, reader->footer.offset + offset, "the Parquet footer %s",
                     cause);
}

/* Parses a ColumnMetaData structure. A dictionary page offset of 0 means that there is none. */
static void read_column(struct sm_parquet_reader *reader, struct sm_parquet_extent *extent)
{
    struct sm_byte_reader *in = &reader->in;
    int64_t data = 0;
    int64_t dictionary = 0;
    int64_t size = -1;

    for (struct sm_thrift_field field = {}; sm_thrift_next_field(in, &field);) {
        extent->offset_count += field.type == SM_THRIFT_I64 && field.id >= SM_COLUMN_DATA_PAGE;
        reader->has_indexes |= field.id == SM_COLUMN_BLOOM_FILTER;
        if (field.id == SM_COLUMN_STORED_SIZE)
            size = sm_thrift_read_integer(in, field.type);
        else if (field.id == SM_COLUMN_CODEC && field.type == SM_THRIFT_I32)
            extent->codec = sm_thrift_read_integer(in, field.type);
        else if (field.id == SM_COLUMN_DATA_PAGE)
            data = sm_thrift_read_integer(in, field.type);
        else if (field.id == SM_COLUMN_DICTIONARY_PAGE)
            dictionary = sm_thrift_read_integer(in, field.type);
        else
            sm_thrift_skip(in, field.type);
    }

    int64_t start = dictionary >= SM_PARQUET_MAGIC_SIZE ? MIN(dictionary, data) : data;
    if (start < SM_PARQUET_MAGIC_SIZE || size <= data - start || size > INT64_MAX - start) {
        extent->is_invalid = true;
        return;
    }
    extent->start = MIN(extent->start, start);
    extent->end = MAX(extent->end, start + size);
}

void sm_parquet_read_chunk(struct sm_parquet_reader *reader, struct sm_parquet_extent *extent)
{
    struct sm_byte_reader *in = &reader->in;
    bool has_column = false;

    extent->offset_count++;
    for (struct sm_thrift_field field = {}; sm_thrift_next_field(in, &field);) {
        reader->has_indexes |=
            field.id == SM_CHUNK_OFFSET_INDEX || field.id == SM_CHUNK_COLUMN_INDEX;
        if (field.id == SM_CHUNK_COLUMN && field.type == SM_THRIFT_STRUCT) {
            read_column(reader, extent);
            has_column = true;
        } else if (field.id != SM_CHUNK_PATH) {
            sm_thrift_skip(in, field.type);
        } else if (sm_thrift_read_binary(in, field.type).size) {
            reader->whole_reason = "its columns are in other files";
        }
    }
    extent->is_invalid |= !has_column;
}

/* Adds the chunks of a RowGroup to `extent`. Returns its row count, or -1 if it has none. */
static int64_t read_group(struct sm_parquet_reader *reader, struct sm_parquet_extent *extent)
{
    struct sm_byte_reader *in = &reader->in;
    int64_t row_count = -1;

    for (struct sm_thrift_field field = {}; sm_thrift_next_field(in, &field);) {
        if (field.id == SM_GROUP_CHUNKS)
            for (size_t left = sm_thrift_read_list(in, field.type); left; left--)
                sm_parquet_read_chunk(reader, extent);
        else if (field.id == SM_GROUP_ROWS)
            row_count = sm_thrift_read_integer(in, field.type);
        else
            sm_thrift_skip(in, field.type);
    }
    return row_count;
}

/* Parses the next RowGroup, validates its byte range, and appends it to `row_groups`. */
static enum sm_verdict add_group(struct sm_parquet_reader *reader, sm_row_groups *row_groups)
{
    struct sm_parquet_group notes = {reader->footer.rows, {.offset = get_footer_offset(reader)}};
    struct sm_parquet_extent group = {.start = INT64_MAX, .offset_count = 1};
    int64_t row_count = read_group(reader, &group);
    struct sm_error err;

    notes.metadata.size = get_footer_offset(reader) - notes.metadata.offset;
    if (!row_count || reader->whole_reason)
        return SM_DONE;
    if (row_count < 0 || (uint64_t)row_count > INT64_MAX - reader->footer.rows)
        return reject_at(reader, notes.metadata.offset, "has an invalid row count");
    if (group.is_invalid || (uint64_t)group.end > reader->footer.offset)
        return reject_at(reader, notes.metadata.offset, "puts a column outside the file's data");
    if (group.start >= group.end)
        reader->whole_reason = "it has rows but no columns";
    if (row_groups->count) {
        struct sm_chapter *last = &row_groups->items[row_groups->count - 1];

        if (last->end > (uint64_t)group.start)
            reader->whole_reason = "its row groups overlap or are out of order";
        last->end = (uint64_t)group.start;
    }

    struct sm_chapter row_group = {
        .end = (uint64_t)group.end,
        .records = (uint64_t)row_count,
        .closing_size = notes.metadata.size + group.offset_count * SM_VARINT_SIZE + FOOTER_GROWTH,
    };
    static_assert(sizeof notes <= sizeof row_group.notes, "the notes must fit");
    memcpy(row_group.notes, &notes, sizeof notes);
    reader->footer.rows += row_group.records;
    return SM_PUSH(*row_groups, &err, row_group) < 0 ? sm_reject_memory(reader->parser, 0)
                                                     : SM_DONE;
}

static enum sm_verdict list_groups(struct sm_parquet_reader *reader)
{
    struct sm_parser *parser = reader->parser;
    SM_AUTO_FREE sm_row_groups row_groups = {};
    enum sm_verdict verdict = SM_DONE;

    reader->in.rest = sm_bytes_from(reader->text, reader->footer.groups.offset);
    for (size_t left = sm_thrift_read_list(&reader->in, SM_THRIFT_LIST); left && verdict == SM_DONE;
         left--)
        verdict = add_group(reader, &row_groups);
    if (reader->in.overrun)
        return reject_at(reader, get_footer_offset(reader), "has a corrupt row group");
    if (verdict != SM_DONE || reader->whole_reason)
        return verdict;
    /* parquet-mr before 1.2.9 understated chunk sizes, and readers compensate by reading
     * further. */
    if (row_groups.count && !reader->has_indexes)
        row_groups.items[row_groups.count - 1].end = reader->footer.offset;
    for (size_t i = 0; i < row_groups.count && verdict == SM_DONE; i++)
        verdict = parser->add_chapter(parser, row_groups.items[i]);
    return verdict;
}

/* The schema hash of rules versions 1 and 2. It skips the first element, the root, whose name
 * depends on the writer. */
static uint64_t hash_stored_elements(struct sm_bytes elements)
{
    struct sm_byte_reader in = {.rest = elements};
    size_t count = sm_thrift_read_list(&in, SM_THRIFT_LIST);
    uint64_t digest = count;

    for (size_t i = 0; i < count; i++) {
        struct sm_bytes element = sm_thrift_skip(&in, SM_THRIFT_STRUCT);

        if (i)
            digest = XXH3_64bits_withSeed(element.data, element.size, digest);
    }
    return digest;
}

/* Reads the footer from `file` and locates its top-level fields. Row groups are parsed in a second
 * pass, since a later field may declare them encrypted. */
static enum sm_verdict read_footer(struct sm_parquet_reader *reader, const struct sm_stored *file)
{
    struct sm_parser *parser = reader->parser;
    struct sm_byte_reader *in = &reader->in;
    struct sm_bytes *fields = reader->fields;

    reader->text.size = reader->footer.size;
    reader->text.data = parser->read(parser, file, reader->footer.offset, reader->text.size);
    if (!reader->text.data)
        return SM_FAILED;
    in->rest = reader->text;

    for (struct sm_thrift_field field = {}; sm_thrift_next_field(in, &field);) {
        if (field.id >= SM_FILE_SCHEMA && field.id <= SM_FILE_PROPERTIES)
            in->overrun |=
                fields[field.id].data ||
                field.type != (field.id == SM_FILE_ROWS ? SM_THRIFT_I64 : SM_THRIFT_LIST);

        struct sm_bytes value = sm_thrift_skip(in, field.type);
        if ((size_t)field.id < SM_COUNT(reader->fields))
            fields[field.id] = value;
    }
    if (in->overrun)
        return reject_at(reader, get_footer_offset(reader), "is corrupt, or nests too deeply");
    if (!fields[SM_FILE_SCHEMA].size ||
        !sm_thrift_read_list(&(struct sm_byte_reader){.rest = fields[SM_FILE_SCHEMA]},
                             SM_THRIFT_LIST) ||
        !fields[SM_FILE_GROUPS].size)
        return reject_at(reader, 0, "lacks its schema or its row groups");
    reader->footer.groups.offset = (uint32_t)(fields[SM_FILE_GROUPS].data - reader->text.data);
    reader->footer.groups.size = (uint32_t)fields[SM_FILE_GROUPS].size;
    if (fields[SM_FILE_ENCRYPTION].data)
        reader->whole_reason = "it is encrypted";
    return SM_DONE;
}

/* Readers interpret statistics by column_orders, or by created_by if that is absent. */
static struct sm_bytes get_statistics_order(const struct sm_parquet_reader *reader)
{
    return reader->fields[reader->fields[SM_FILE_COLUMN_ORDERS].size ? SM_FILE_COLUMN_ORDERS
                                                                     : SM_FILE_WRITER];
}

/* The default is a ColumnOrder whose TYPE_ORDER member is an empty structure. */
static void describe_statistics_order(const struct sm_parquet_reader *reader,
                                      struct sm_schema *schema)
{
    const struct sm_bytes type_order = {"\x1c\0\0", 3};
    struct sm_byte_reader in = {.rest = get_statistics_order(reader)};

    if (!reader->fields[SM_FILE_COLUMN_ORDERS].size) {
        sm_schema_add(schema,
                      in.rest.size ? sm_thrift_read_binary(&in, SM_THRIFT_BINARY)
                                   : sm_bytes_of("unknown"),
                      "the writer of statistics that have no column_orders");
        return;
    }
    for (size_t i = 0, count = sm_thrift_read_list(&in, SM_THRIFT_LIST); i < count; i++) {
        struct sm_bytes order = sm_thrift_skip(&in, SM_THRIFT_STRUCT);

        if (!sm_bytes_equal(order, type_order))
            sm_schema_add_digest(schema, XXH3_64bits(order.data, order.size),
                                 sm_bytes_of("not TYPE_ORDER"), "entry %zu of column_orders",
                                 i + 1);
    }
}

/* Fills the parser's layout, and `schema` under rules 3 and later. */
static enum sm_verdict fill_layout(const struct sm_parquet_reader *reader, struct sm_schema *schema)
{
    struct sm_layout *layout = reader->parser->layout;
    struct sm_bytes elements = reader->fields[SM_FILE_SCHEMA];
    struct sm_bytes order = get_statistics_order(reader);
    SM_CLEANUP(sm_properties_free) struct sm_properties properties = {};
    struct sm_error err;

    layout->header_size = SM_PARQUET_MAGIC_SIZE;
    /* In a file with no rows, the writer may have inferred different column types. */
    layout->is_hollow = !reader->footer.rows;
    static_assert(sizeof reader->footer <= sizeof layout->state, "the footer's position must fit");
    memcpy(layout->state, &reader->footer, sizeof reader->footer);

    int result = sm_properties_read(&properties, reader->fields[SM_FILE_PROPERTIES],
                                    reader->footer.rows, &err);
    if (result == 0 && sm_get_rules(reader->parser->options).parses_schemas) {
        SM_AUTO_FREE struct sm_buffer time_units = {};
        sm_parquet_describe_columns(elements, schema, &time_units);
        describe_statistics_order(reader, schema);
        result = time_units.failed
                     ? sm_fail_memory(&err)
                     : sm_properties_describe(&properties, sm_buffer_get_bytes(&time_units), schema,
                                              &err);
        layout->schema = schema->digest;
    } else {
        layout->schema =
            properties.semantic_hash ^
            XXH3_64bits_withSeed(order.data, order.size, hash_stored_elements(elements));
    }
    layout->alone = properties.range.is_named;
    if (result < 0)
        return reader->parser->reject(reader->parser, err.code, reader->footer.offset, "%s",
                                      err.message);
    return SM_DONE;
}

static enum sm_verdict locate_footer(struct sm_parquet_reader *reader)
{
    struct sm_parser *parser = reader->parser;
    uint64_t size = parser->file_size;
    bool has_min_size = size >= SM_PARQUET_MAGIC_SIZE + END_SIZE;
    const char *end =
        has_min_size ? parser->read(parser, parser->file, size - END_SIZE, END_SIZE) : "";

    if (!end)
        return SM_FAILED;
    if (!has_min_size || memcmp(end + 4, SM_PARQUET_MAGIC, SM_PARQUET_MAGIC_SIZE) != 0)
        return sm_reject(parser, size, "the Parquet file is truncated: it does not end with PAR1");
    reader->footer.size = sm_load_little_endian(end, 4);
    if (!reader->footer.size || reader->footer.size > size - END_SIZE - SM_PARQUET_MAGIC_SIZE)
        return sm_reject(parser, size - END_SIZE, "the Parquet footer's size is invalid");
    if (reader->footer.size > MAX_FOOTER_SIZE)
        return parser->reject(parser, E2BIG, size - END_SIZE,
                              "the Parquet footer is over %zu MiB; --format whole keeps the file "
                              "whole",
                              MAX_FOOTER_SIZE / SM_MIB);
    reader->footer.offset = size - END_SIZE - reader->footer.size;
    return SM_DONE;
}

static enum sm_verdict parquet_parse_header(struct sm_parser *parser, struct sm_window window)
{
    struct sm_parquet_reader reader = {.parser = parser};

    if (window.size == 0)
        return SM_DONE;
    if (sm_has_prefix(sm_window_bytes(window), ENCRYPTED_MAGIC))
        reader.whole_reason = "it is encrypted";
    else if (!sm_has_prefix(sm_window_bytes(window), SM_PARQUET_MAGIC))
        return sm_reject(parser, 0, "not a Parquet file: it must start with PAR1");
    else if (!parser->file)
        reader.whole_reason = "it is compressed as a whole, which hides its footer";
    else if (locate_footer(&reader) != SM_DONE || read_footer(&reader, parser->file) != SM_DONE)
        return SM_FAILED;
    if (!reader.whole_reason && list_groups(&reader) != SM_DONE)
        return SM_FAILED;
    parser->layout->whole_reason = reader.whole_reason;
    parser->layout->whole = parser->layout->binary = reader.whole_reason != nullptr;
    return reader.whole_reason ? SM_DONE : fill_layout(&reader, &(struct sm_schema){});
}

enum sm_verdict sm_parquet_reader_open(struct sm_parquet_reader *reader, struct sm_parser *parser,
                                       struct sm_excerpt file)
{
    *reader = (struct sm_parquet_reader){.parser = parser};
    memcpy(&reader->footer, file.layout->state, sizeof reader->footer);
    return read_footer(reader, file.file);
}

enum sm_verdict sm_parquet_describe_schema(struct sm_parser *parser, struct sm_excerpt file,
                                           struct sm_schema *schema)
{
    struct sm_parquet_reader reader;

    return sm_parquet_reader_open(&reader, parser, file) == SM_DONE ? fill_layout(&reader, schema)
                                                                    : SM_FAILED;
}

static enum sm_verdict parquet_name_columns(struct sm_parser *parser, struct sm_window)
{
    const struct sm_parquet_footer *footer = (const void *)parser->layout->state;

    if (!footer->size)
        return SM_DONE;
    size_t size = MIN(footer->size, SM_MIB);
    struct sm_byte_reader in = {
        .rest = {parser->read(parser, parser->file, footer->offset, size), size}};
    if (!in.rest.data)
        return SM_FAILED;
    for (size_t left = sm_thrift_read_list(&in, sm_thrift_find_field(&in, SM_FILE_SCHEMA)); left;
         left--) {
        struct sm_bytes name = sm_parquet_read_element(&in).name;

        if (name.data && (parser->write(parser, name) != SM_DONE ||
                          parser->write(parser, sm_bytes_of("\n")) != SM_DONE))
            return SM_FAILED;
    }
    return SM_DONE;
}

const struct sm_format sm_format_parquet = {
    .name = "parquet",
    .since_rules = 2,
    .opaque = true,
    .has_contents = true,
    .recognise = parquet_recognise,
    .header = parquet_parse_header,
    .close = sm_parquet_close,
    .name_columns = parquet_name_columns,
};
