/* The layout of a Parquet footer, and the interface between its reader (parquet.c), its column
 * types (column_types.c), its preview (preview.c) and its writer (footer_writer.c). */
#pragma once

#include "format/parquet/thrift.h"
#include "format/schema/description.h"

#define SM_PARQUET_MAGIC "PAR1"

enum { SM_PARQUET_MAGIC_SIZE = 4 };

/* The ids of fields, as in parquet.thrift: of FileMetaData, SchemaElement, RowGroup, ColumnChunk
 * and ColumnMetaData. */
enum {
    SM_FILE_SCHEMA = 2,
    SM_FILE_ROWS = 3,
    SM_FILE_GROUPS = 4,
    SM_FILE_PROPERTIES = 5,
    SM_FILE_WRITER = 6,
    SM_FILE_COLUMN_ORDERS = 7,
    SM_FILE_ENCRYPTION = 8,
};
enum { SM_ELEMENT_NAME = 4 };
enum { SM_GROUP_CHUNKS = 1, SM_GROUP_ROWS = 3, SM_GROUP_OFFSET = 5, SM_GROUP_ORDINAL = 7 };
enum {
    SM_CHUNK_PATH = 1,
    SM_CHUNK_OFFSET = 2,
    SM_CHUNK_COLUMN = 3,
    SM_CHUNK_OFFSET_INDEX = 4,
    SM_CHUNK_OFFSET_INDEX_SIZE = 5,
    SM_CHUNK_COLUMN_INDEX = 6,
    SM_CHUNK_COLUMN_INDEX_SIZE = 7,
};
enum {
    SM_COLUMN_CODEC = 4,
    SM_COLUMN_STORED_SIZE = 7,
    SM_COLUMN_DATA_PAGE = 9,
    SM_COLUMN_INDEX_PAGE = 10,
    SM_COLUMN_DICTIONARY_PAGE = 11,
    SM_COLUMN_BLOOM_FILTER = 14,
    SM_COLUMN_BLOOM_FILTER_SIZE = 15,
};

/* A byte range, relative to the start of the footer. */
struct sm_parquet_range {
    uint32_t offset;
    uint32_t size;
};

/* Stored in layout.state. */
struct [[gnu::may_alias]] sm_parquet_footer {
    uint64_t offset;
    uint64_t size;
    uint64_t rows;
    struct sm_parquet_range groups; /* the list of row groups */
};

/* Stored in the `notes` of a struct sm_chapter. */
struct [[gnu::may_alias]] sm_parquet_group {
    uint64_t first_row;
    struct sm_parquet_range metadata;
};

/* Adds each SchemaElement of the Thrift list `elements`, except the root, to `schema`, with each
 * type in one canonical spelling. Appends one byte for each leaf column to `time_units`: 1, 2 or 3
 * for milli-, micro- or nanoseconds, otherwise 0. */
void sm_parquet_describe_columns(struct sm_bytes elements, struct sm_schema *schema,
                                 struct sm_buffer *time_units);

struct sm_parquet_reader {
    struct sm_parser *parser;
    struct sm_parquet_footer footer;
    struct sm_bytes text;                           /* the footer */
    struct sm_bytes fields[SM_FILE_ENCRYPTION + 1]; /* by id; `data` is null if it is absent */
    struct sm_byte_reader in;                       /* within `text` */
    bool has_indexes; /* page indexes or Bloom filters, which may precede the footer */
    const char *whole_reason;
};

/* Initializes `reader` with the footer of `file`. Returns SM_DONE or SM_FAILED. */
enum sm_verdict sm_parquet_reader_open(struct sm_parquet_reader *reader, struct sm_parser *parser,
                                       struct sm_excerpt file);

/* The bytes of the file that some column chunks occupy. Initially `start` is INT64_MAX, and the
 * rest is zero. */
struct sm_parquet_extent {
    int64_t start;
    int64_t end;
    int64_t codec;       /* of the last chunk */
    size_t offset_count; /* the most file offsets that their metadata can hold */
    bool is_invalid;
};

/* Reads a ColumnChunk from reader->in, and adds it to `extent`. */
void sm_parquet_read_chunk(struct sm_parquet_reader *reader, struct sm_parquet_extent *extent);

/* The format's `close` hook: writes a footer for the row groups of `count` `excerpts` through
 * parser->write. Returns SM_DONE, or SM_FAILED after parser->reject. */
enum sm_verdict sm_parquet_close(struct sm_parser *parser, const struct sm_excerpt *excerpts,
                                 size_t count);
