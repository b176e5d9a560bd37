/* seq: Hadoop's SequenceFile, version 6.
 *
 * After the header come records, each with its length, and periodically a sync: a length of -1 and
 * the header's marker. With block compression there are only blocks, each after a sync. The header
 * followed by any of these is a valid file. */
#include "codec/codec.h"
#include "format/common/rules.h"
#include "format/hadoop/writable.h"

enum { VERSION = 6, MARKER_SIZE = 16, SYNC_SIZE = 4 + MARKER_SIZE };

constexpr uint32_t SYNC_ESCAPE = UINT32_MAX;

enum compression { NONE, RECORD, BLOCK };

/* The parsed header, stored in layout.state. */
struct [[gnu::may_alias]] schema {
    char sync[SYNC_SIZE];
    uint8_t key_type;
    uint8_t value_type;
    uint8_t compression;
    uint8_t codec; /* a row of `codecs`, or its length for any other */
};

static_assert(sizeof(struct schema) <= sizeof((struct sm_layout){}.state), "the schema must fit");

static const struct {
    const char *class_name;
    const char *codec_name;
} codecs[] = {
    {".DefaultCodec", "deflate"}, {".DeflateCodec", "deflate"}, {".GzipCodec", "gzip"},
    {".BZip2Codec", "bzip2"},     {".SnappyCodec", "snappy"},   {".Lz4Codec", "hadoop-lz4"},
    {".ZStandardCodec", "zstd"},
};

/* A block is these four streams, each compressed by itself. */
enum { KEY_SIZES, KEYS, VALUE_SIZES, VALUES, STREAM_COUNT };

struct decompressor {
    const struct sm_codec *codec;
    void *decoder;
    struct sm_buffer streams[STREAM_COUNT];
};

static bool has_magic(struct sm_window head)
{
    return head.size > 3 && memcmp(head.data, "SEQ", 3) == 0 && head.data[3] > 0 &&
           head.data[3] <= VERSION;
}

static enum sm_verdict detect_format(struct sm_parser *, struct sm_window head, enum sm_clue phase,
                                     bool *matches)
{
    *matches = phase == SM_BY_MAGIC && has_magic(head);
    return SM_DONE;
}

static uint8_t find_codec(struct sm_bytes class_name)
{
    uint8_t row = 0;

    while (row < SM_COUNT(codecs) && !sm_ends_with(class_name, sm_bytes_of(codecs[row].class_name)))
        row++;
    return row;
}

static struct schema take_schema(struct sm_byte_reader *reader)
{
    struct schema schema = {.sync = "\xff\xff\xff\xff"};

    schema.key_type = (uint8_t)sm_get_writable_type(sm_take_string(reader));
    schema.value_type = (uint8_t)sm_get_writable_type(sm_take_string(reader));

    bool compressed = sm_take_unsigned(reader, 1);
    bool in_blocks = sm_take_unsigned(reader, 1);
    schema.compression = !compressed ? NONE : in_blocks ? BLOCK : RECORD;
    if (compressed)
        schema.codec = find_codec(sm_take_string(reader));

    uint64_t metadata_strings = 2 * sm_take_unsigned(reader, 4);
    for (; metadata_strings > 0 && !reader->overrun; metadata_strings--)
        sm_take_string(reader);

    struct sm_bytes marker = sm_take_bytes(reader, MARKER_SIZE);
    memcpy(schema.sync + SYNC_SIZE - MARKER_SIZE, marker.data, marker.size);
    return schema;
}

static enum sm_verdict read_header(struct sm_parser *parser, struct sm_window window)
{
    struct sm_layout *layout = parser->layout;

    if (parser->options->header_records > 0)
        return parser->reject(parser, EINVAL, 0, "--header does not apply to a SequenceFile");
    if (window.size == 0 && !sm_get_rules(parser->options).reads_like_hadoop)
        return SM_DONE;
    if (!has_magic(window))
        return sm_reject(parser, 0, "not a SequenceFile: it must start with SEQ");
    if (window.data[3] != VERSION)
        return sm_reject(parser, 3,
                         "SequenceFile version %d is too old; only version %d can be read",
                         window.data[3], VERSION);

    struct sm_byte_reader reader = {.rest = sm_slice(window, 4, window.size)};
    struct schema schema = take_schema(&reader);
    if (reader.overrun)
        return SM_MORE;
    memcpy(layout->state, &schema, sizeof schema);
    layout->header_size = layout->columns_size = window.size - reader.rest.size;
    return SM_DONE;
}

static enum sm_verdict find_sync_marker(struct sm_parser *parser, struct sm_window window,
                                        size_t *offset)
{
    const struct schema *schema = (const void *)parser->layout->state;
    const char *found = memmem(window.data, window.size, schema->sync, SYNC_SIZE);

    if (!found)
        return sm_sync_missed(window, SYNC_SIZE - 1, offset);
    *offset = (size_t)(found - window.data);
    return SM_DONE;
}

/* A record, a block or a lone sync, as stored. */
struct entry {
    size_t size;
    uint64_t record_count;
    struct sm_bytes streams[STREAM_COUNT]; /* a record has only KEYS and VALUES */
};

static enum sm_verdict take_block(struct sm_parser *parser, struct sm_byte_reader *reader,
                                  struct entry *entry)
{
    *entry = (struct entry){.record_count = (uint64_t)sm_take_vint(reader)};
    if (entry->record_count > INT32_MAX)
        return sm_reject(parser, 0, "the block's record count is corrupt");
    for (size_t i = 0; i < STREAM_COUNT; i++) {
        uint64_t size = (uint64_t)sm_take_vint(reader);
        if (size > INT32_MAX)
            return sm_reject(parser, 0, "a length in the block is corrupt");
        if (size > parser->options->max_record_size)
            return parser->reject(parser, E2BIG, 0,
                                  "the block is larger than --max-record-size, or corrupt");
        entry->streams[i] = sm_take_bytes(reader, size);
    }
    return SM_DONE;
}

static enum sm_verdict take_record(struct sm_parser *parser, struct sm_byte_reader *reader,
                                   uint64_t size, struct entry *entry)
{
    uint64_t key_size = sm_take_unsigned(reader, 4);

    if (size > INT32_MAX || key_size > size)
        return sm_reject(parser, 0, "the record's lengths are corrupt");
    if (size > parser->options->max_record_size)
        return parser->reject(parser, E2BIG, 0,
                              "the record is larger than --max-record-size, or corrupt");
    entry->record_count = 1;
    entry->streams[KEYS] = sm_take_bytes(reader, key_size);
    entry->streams[VALUES] = sm_take_bytes(reader, size - key_size);
    return SM_DONE;
}

static enum sm_verdict read_entry(struct sm_parser *parser, const struct schema *schema,
                                  struct sm_window window, struct entry *entry)
{
    struct sm_byte_reader reader = {.rest = {window.data, window.size}};
    uint64_t size = sm_take_unsigned(&reader, 4);
    enum sm_verdict status = SM_DONE;

    entry->record_count = 0;
    if (size == SYNC_ESCAPE || schema->compression == BLOCK) {
        sm_take_bytes(&reader, MARKER_SIZE);
        if (!reader.overrun && memcmp(window.data, schema->sync, SYNC_SIZE) != 0)
            return sm_reject(parser, 0, "the sync marker is not the header's");
        if (schema->compression == BLOCK)
            status = take_block(parser, &reader, entry);
    } else {
        status = take_record(parser, &reader, size, entry);
    }
    if (reader.overrun)
        return window.last ? sm_reject(parser, 0, "the SequenceFile is truncated") : SM_MORE;
    entry->size = window.size - reader.rest.size;
    return status;
}

static void release_decompressor(void *scratch)
{
    struct decompressor *decompressor = scratch;

    sm_codec_free_decoder(decompressor->codec, decompressor->decoder);
    for (size_t i = 0; i < STREAM_COUNT; i++)
        sm_buffer_free(&decompressor->streams[i]);
    free(decompressor);
}

/* Replaces the streams of `entry` from index `first` with their decompressed bytes. */
static enum sm_verdict decompress_streams(struct sm_parser *parser, const struct schema *schema,
                                          size_t first, struct entry *entry)
{
    size_t remaining = (size_t)parser->options->max_record_size;
    struct sm_error err;

    if (schema->codec == SM_COUNT(codecs))
        return sm_reject(parser, 0,
                         "the SequenceFile's codec is not one of Hadoop's own, so only its "
                         "data and body views can be read");

    struct decompressor *decompressor = parser->scratch;
    if (!decompressor && !(parser->scratch = decompressor = calloc(1, sizeof *decompressor)))
        return sm_reject_memory(parser, 0);
    if (!decompressor->codec)
        decompressor->codec = sm_codec_find_by_name(codecs[schema->codec].codec_name);
    for (size_t i = first; i < STREAM_COUNT; i++) {
        struct sm_buffer *out = &decompressor->streams[i];

        if (out->failed)
            sm_buffer_free(out);
        out->size = 0;
        if (sm_codec_decode_all(decompressor->codec, &decompressor->decoder, entry->streams[i],
                                remaining, out, &err) < 0)
            return parser->reject(parser, err.code, 0, "in the compressed %s here: %s",
                                  first ? "value" : "block", err.message);
        entry->streams[i] = (struct sm_bytes){out->size ? out->data : "", out->size};
        remaining -= out->size;
    }
    return SM_DONE;
}

static enum sm_verdict emit_pair(struct sm_parser *parser, const struct schema *schema,
                                 struct sm_bytes key, struct sm_bytes value)
{
    if (sm_writable_render(parser, schema->key_type, &key) != SM_DONE ||
        sm_writable_render(parser, schema->value_type, &value) != SM_DONE)
        return SM_FAILED;
    return parser->emit(parser, 0, key, value);
}

static enum sm_verdict emit_block(struct sm_parser *parser, const struct schema *schema,
                                  const struct entry *entry)
{
    struct sm_byte_reader streams[STREAM_COUNT];
    bool consistent = true;

    for (size_t i = 0; i < STREAM_COUNT; i++)
        streams[i] = (struct sm_byte_reader){.rest = entry->streams[i]};
    for (uint64_t left = entry->record_count; left > 0 && consistent; left--) {
        struct sm_bytes key =
            sm_take_bytes(&streams[KEYS], (uint64_t)sm_take_vint(&streams[KEY_SIZES]));
        struct sm_bytes value =
            sm_take_bytes(&streams[VALUES], (uint64_t)sm_take_vint(&streams[VALUE_SIZES]));

        for (size_t i = 0; i < STREAM_COUNT; i++)
            consistent &= !streams[i].overrun;
        if (consistent && emit_pair(parser, schema, key, value) != SM_DONE)
            return SM_FAILED;
    }
    for (size_t i = 0; i < STREAM_COUNT; i++)
        consistent &= streams[i].rest.size == 0;
    if (!consistent)
        return sm_reject(parser, 0, "the block's lengths do not match its contents");
    return SM_DONE;
}

static enum sm_verdict read_next(struct sm_parser *parser, struct sm_window window, size_t *used)
{
    const struct schema *schema = (const void *)parser->layout->state;
    struct entry entry;
    enum sm_verdict status = read_entry(parser, schema, window, &entry);

    if (status != SM_DONE)
        return status;
    *used = entry.size;
    if (parser->counting || entry.record_count == 0) {
        parser->count += entry.record_count;
        return SM_DONE;
    }
    if (schema->compression != NONE &&
        decompress_streams(parser, schema, schema->compression == BLOCK ? KEY_SIZES : VALUES,
                           &entry) != SM_DONE)
        return SM_FAILED;
    if (schema->compression == BLOCK)
        return emit_block(parser, schema, &entry);
    return emit_pair(parser, schema, entry.streams[KEYS], entry.streams[VALUES]);
}

static size_t skip_records(struct sm_parser *parser, struct sm_window window, uint64_t max_records)
{
    const struct schema *schema = (const void *)parser->layout->state;
    struct entry entry;
    size_t skipped = 0;

    while (max_records > 0 &&
           read_entry(parser, schema, sm_window_from(window, skipped), &entry) == SM_DONE &&
           entry.record_count <= max_records) {
        skipped += entry.size;
        max_records -= entry.record_count;
        parser->count += entry.record_count;
    }
    return skipped;
}

const struct sm_format sm_format_seq = {
    .name = "seq",
    .checked = true,
    .hadoop_min_split_size = 102400, /* SequenceFile.SYNC_INTERVAL */
    .hadoop_map_files = true,
    .recognise = detect_format,
    .header = read_header,
    .sync = find_sync_marker,
    .next = read_next,
    .skip = skip_records,
    .release = release_decompressor,
};
