/* Writes the footer of a Parquet split: that of its first file, with the split's own row groups.
 *
 * Fields are copied verbatim, known or not, unless they are row counts or file offsets. */

#include "format/common/rules.h"
#include "format/parquet/footer.h"
#include "format/parquet/key_value_metadata.h"

/* The field id reserved for a second footer in another encoding, and the id that the example in the
 * Parquet specification encodes instead. Such a footer would describe the original file. */
enum { EXTENSION_ID = 32767, EXTENSION_ID_MISSPELT = -16384 };

struct writer {
    struct sm_parser *parser;
    const struct sm_excerpt *excerpts;
    size_t count;
    uint64_t rows;
    size_t group_count;
    struct sm_buffer base_footer; /* the first file's footer, less its row groups */
    struct sm_properties properties;
    struct sm_buffer out; /* not yet flushed */
    uint64_t written;
};

/* Relocates the offsets of one row group from its file to the split. */
struct relocation {
    struct sm_byte_reader in;
    struct sm_buffer *out;
    int64_t start; /* of the row group, in the file */
    int64_t end;
    int64_t shift;
};

static enum sm_verdict report_error(struct writer *writer, const struct sm_error *err)
{
    return writer->parser->reject(writer->parser, err->code, 0, "%s", err->message);
}

static enum sm_verdict flush_output(struct writer *writer)
{
    struct sm_bytes bytes = sm_buffer_get_bytes(&writer->out);

    if (writer->out.failed)
        return sm_reject_memory(writer->parser, 0);
    writer->written += bytes.size;
    writer->out.size = 0;
    return writer->parser->write(writer->parser, bytes);
}

/* Copies an offset field, shifted. Returns whether it points into the row group. If not, the field
 * is dropped, or written as 0 if `is_required`. */
static bool relocate_offset(struct relocation *relocation, struct sm_thrift_field field,
                            bool is_required, int *last_id)
{
    int64_t offset = sm_thrift_read_integer(&relocation->in, field.type);
    bool is_kept = offset >= relocation->start && offset < relocation->end;

    if (is_kept || is_required) {
        sm_thrift_put_field(relocation->out, last_id,
                            (struct sm_thrift_field){field.id, SM_THRIFT_I64});
        sm_put_zigzag(relocation->out, is_kept ? offset + relocation->shift : 0);
    }
    return is_kept;
}

static void relocate_column(struct relocation *relocation)
{
    bool keeps_filter = false;
    int last_id = 0;

    for (struct sm_thrift_field field = {}; sm_thrift_next_field(&relocation->in, &field);) {
        if (field.id >= SM_COLUMN_DATA_PAGE && field.id <= SM_COLUMN_DICTIONARY_PAGE &&
            field.type == SM_THRIFT_I64)
            relocate_offset(relocation, field, field.id == SM_COLUMN_DATA_PAGE, &last_id);
        else if (field.id == SM_COLUMN_BLOOM_FILTER && field.type == SM_THRIFT_I64)
            keeps_filter = relocate_offset(relocation, field, false, &last_id);
        else if (field.id == SM_COLUMN_BLOOM_FILTER_SIZE && !keeps_filter)
            sm_thrift_skip(&relocation->in, field.type);
        else
            sm_thrift_copy(&relocation->in, field, relocation->out, &last_id);
    }
    sm_thrift_put_stop(relocation->out);
}

/* Page indexes are dropped: they lie outside the row group, and hold offsets themselves. */
static void relocate_chunk(struct relocation *relocation)
{
    int last_id = 0;

    for (struct sm_thrift_field field = {}; sm_thrift_next_field(&relocation->in, &field);) {
        if (field.id == SM_CHUNK_OFFSET && field.type == SM_THRIFT_I64) {
            relocate_offset(relocation, field, true, &last_id);
        } else if (field.id == SM_CHUNK_COLUMN && field.type == SM_THRIFT_STRUCT) {
            sm_thrift_put_field(relocation->out, &last_id, field);
            relocate_column(relocation);
        } else if (field.id >= SM_CHUNK_OFFSET_INDEX && field.id <= SM_CHUNK_COLUMN_INDEX_SIZE) {
            sm_thrift_skip(&relocation->in, field.type);
        } else {
            sm_thrift_copy(&relocation->in, field, relocation->out, &last_id);
        }
    }
    sm_thrift_put_stop(relocation->out);
}

/* The ordinal is dropped: only encryption needs it, and readers otherwise derive it. */
static void relocate_group(struct relocation *relocation)
{
    int last_id = 0;

    for (struct sm_thrift_field field = {}; sm_thrift_next_field(&relocation->in, &field);) {
        if (field.id == SM_GROUP_CHUNKS) {
            size_t count = sm_thrift_read_list(&relocation->in, field.type);

            sm_thrift_put_field(relocation->out, &last_id, field);
            sm_thrift_put_list(relocation->out, count);
            while (count--)
                relocate_chunk(relocation);
        } else if (field.id == SM_GROUP_OFFSET && field.type == SM_THRIFT_I64) {
            relocate_offset(relocation, field, false, &last_id);
        } else if (field.id == SM_GROUP_ORDINAL) {
            sm_thrift_skip(&relocation->in, field.type);
        } else {
            sm_thrift_copy(&relocation->in, field, relocation->out, &last_id);
        }
    }
    sm_thrift_put_stop(relocation->out);
}

static enum sm_verdict write_groups(struct writer *writer)
{
    struct sm_parser *parser = writer->parser;
    int64_t split_offset = SM_PARQUET_MAGIC_SIZE;

    sm_thrift_put_list(&writer->out, writer->group_count);
    for (size_t i = 0; i < writer->count; i++) {
        const struct sm_excerpt *excerpt = &writer->excerpts[i];

        const struct sm_parquet_footer *footer = (const void *)excerpt->layout->state;
        for (size_t j = 0; j < excerpt->chapter_count; j++) {
            const struct sm_parquet_group *group = (const void *)excerpt->chapters[j].notes;
            struct sm_parquet_range part = group->metadata;
            uint64_t offset = footer->offset + part.offset;
            struct relocation relocation = {
                .in.rest = {parser->read(parser, excerpt->file, offset, part.size), part.size},
                .out = &writer->out,
                .start = split_offset - excerpt->shift,
                .end = (int64_t)excerpt->chapters[j].end,
                .shift = excerpt->shift,
            };

            if (!relocation.in.rest.data)
                return SM_FAILED;
            relocate_group(&relocation);
            if (relocation.in.overrun)
                return sm_reject(parser, offset, "the Parquet footer has changed");
            if (flush_output(writer) != SM_DONE)
                return SM_FAILED;
            split_offset = relocation.end + relocation.shift;
        }
    }
    return SM_DONE;
}

/* Reads the footer of the file of `excerpt`, with an empty list instead of its row groups. */
static enum sm_verdict read_base_footer(struct writer *writer, const struct sm_excerpt *excerpt,
                                        struct sm_buffer *base_footer)
{
    struct sm_parser *parser = writer->parser;
    const struct sm_parquet_footer *footer = (const void *)excerpt->layout->state;
    uint32_t after = footer->groups.offset + footer->groups.size;
    struct sm_parquet_range parts[] = {{0, footer->groups.offset},
                                       {after, (uint32_t)footer->size - after}};

    for (size_t i = 0; i < SM_COUNT(parts); i++) {
        const char *bytes =
            parser->read(parser, excerpt->file, footer->offset + parts[i].offset, parts[i].size);

        if (!bytes)
            return SM_FAILED;
        if (i)
            sm_thrift_put_list(base_footer, 0);
        sm_buffer_add(base_footer, bytes, parts[i].size);
    }
    return base_footer->failed ? sm_reject_memory(parser, 0) : SM_DONE;
}

/* Adds the rows of `excerpt` to the totals, and reads its file's key-value metadata, restricted to
 * those rows. */
static enum sm_verdict read_excerpt(struct writer *writer, const struct sm_excerpt *excerpt,
                                    struct sm_buffer *base_footer, struct sm_properties *properties)
{
    const struct sm_parquet_footer *footer = (const void *)excerpt->layout->state;
    const struct sm_parquet_group *first =
        excerpt->chapter_count ? (const void *)excerpt->chapters->notes : nullptr;
    uint64_t rows = 0;
    struct sm_error err;

    for (size_t i = 0; i < excerpt->chapter_count; i++)
        rows += excerpt->chapters[i].records;
    if (rows > INT64_MAX - writer->rows)
        return sm_reject(writer->parser, 0, "there are too many rows");
    writer->rows += rows;
    writer->group_count += excerpt->chapter_count;
    if (read_base_footer(writer, excerpt, base_footer) != SM_DONE)
        return SM_FAILED;

    struct sm_byte_reader in = {.rest = sm_buffer_get_bytes(base_footer)};
    struct sm_bytes list = sm_thrift_skip(&in, sm_thrift_find_field(&in, SM_FILE_PROPERTIES));
    if (sm_properties_read(properties, list, footer->rows, &err) < 0)
        return report_error(writer, &err);
    sm_properties_narrow(properties, first ? first->first_row : 0, rows);
    return SM_DONE;
}

static enum sm_verdict join_excerpt(struct writer *writer, const struct sm_excerpt *excerpt)
{
    SM_AUTO_FREE struct sm_buffer base_footer = {};
    SM_CLEANUP(sm_properties_free) struct sm_properties properties = {};
    struct sm_error err;

    if (read_excerpt(writer, excerpt, &base_footer, &properties) != SM_DONE)
        return SM_FAILED;
    return sm_properties_join(&writer->properties, &properties, &err) < 0
               ? report_error(writer, &err)
               : SM_DONE;
}

static enum sm_verdict write_footer(struct writer *writer)
{
    struct sm_byte_reader in = {.rest = sm_buffer_get_bytes(&writer->base_footer)};
    struct sm_buffer *out = &writer->out;
    int last_id = 0;

    for (struct sm_thrift_field field = {}; sm_thrift_next_field(&in, &field);) {
        struct sm_bytes value = sm_thrift_skip(&in, field.type);

        if (field.id == EXTENSION_ID || field.id == EXTENSION_ID_MISSPELT)
            continue;
        sm_thrift_put_field(out, &last_id, field);
        if (field.id == SM_FILE_ROWS)
            sm_put_zigzag(out, (int64_t)writer->rows);
        else if (field.id == SM_FILE_PROPERTIES)
            sm_properties_write(&writer->properties, out);
        else if (field.id != SM_FILE_GROUPS)
            sm_buffer_add(out, value.data, value.size);
        else if (write_groups(writer) != SM_DONE)
            return SM_FAILED;
    }
    sm_thrift_put_stop(out);

    uint64_t size = writer->written + out->size;
    if (size > INT32_MAX)
        return writer->parser->reject(writer->parser, E2BIG, 0,
                                      "one Parquet footer cannot hold %zu row groups",
                                      writer->group_count);
    sm_buffer_add_le32(out, (uint32_t)size);
    sm_buffer_add(out, SM_PARQUET_MAGIC, SM_PARQUET_MAGIC_SIZE);
    return flush_output(writer);
}

enum sm_verdict sm_parquet_close(struct sm_parser *parser, const struct sm_excerpt *excerpts,
                                 size_t count)
{
    struct writer writer = {.parser = parser, .excerpts = excerpts, .count = count};
    enum sm_verdict verdict =
        read_excerpt(&writer, excerpts, &writer.base_footer, &writer.properties);

    writer.properties.is_described = sm_get_rules(parser->options).parses_schemas;
    for (size_t i = 1; i < count && verdict == SM_DONE; i++)
        if (excerpts[i].chapter_count)
            verdict = join_excerpt(&writer, &excerpts[i]);
    if (verdict == SM_DONE)
        verdict = write_footer(&writer);
    sm_properties_free(&writer.properties);
    sm_buffer_free(&writer.base_footer);
    sm_buffer_free(&writer.out);
    return verdict;
}
