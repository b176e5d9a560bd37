/* One input file: its source, decoded stream, format and layout. */
#pragma once

#include "format/common/key_extractor.h"
#include "format/envelope.h"
#include "format/registry.h"
#include "format/traits.h"
#include "stream/io_context.h"

/* Immutable after planning, except for `stream` and the atomic fields. */
struct sm_file {
    struct sm_io_context *io;
    const struct sm_formats *formats;
    uint64_t parsing_digest; /* of the options that decide where records start */
    size_t number;           /* its index in the dataset */
    size_t input_size;       /* as in struct sm_listing_entry */
    struct sm_source source;
    struct sm_stream stream;
    /* The decoded stream of a file that is served as stored only because it decodes to binary.
     * Corruption can look like that, so it is decoded to its end before the file is served. */
    struct sm_stream suspect;
    const struct sm_format *format;
    struct sm_layout layout;
    struct sm_format_traits traits;
    struct sm_bytes preamble;        /* the bytes before the body: the header, or a BOM */
    struct sm_key_source_file keyed; /* the fields above, as key extractors take them */
    struct sm_stored stored;         /* the source, as formats read it */
    sm_row_groups row_groups;
    uint64_t head_stored_size; /* units that start later lie wholly in the body */
    struct sm_error *error;    /* corruption in the head, which every read reports */
    const char *name;          /* without extensions; or its pair's sample name */
    const char *partition;     /* of a Hive table, as in "dt=1/h=2"; or null */
    char extension[24];
    size_t represented_count; /* of the unopened files that it stands for in an overview */
    uint64_t represented_size;
    bool splits_at_units;      /* as Hadoop does, in a codec that it splits */
    bool splits_by_first_byte; /* a record belongs to the split that holds its own first byte */
    /* Optional: folds a record's `value` into the accumulator of struct sm_boundary. */
    void (*accumulate)(const struct sm_file *file, struct sm_bytes value, uint64_t *accumulator);
    bool is_empty;
    bool has_body;
    bool is_first;    /* no earlier file has any bytes */
    bool is_followed; /* a later file has bytes */
    struct sm_record_index *_Atomic boundaries;
    struct sm_gene_regions *_Atomic gene_regions;
    struct sm_error *_Atomic mismatch; /* in a mate, once it is known where it differs from R1 */
};

/* Returns -1 with the error recorded when `file` was opened, if any, or else 0. */
SM_MUST_USE int sm_file_check_error(const struct sm_file *file, struct sm_error *err);

/* The same, and fails too if its source has changed or is known to be corrupt. */
SM_MUST_USE int sm_file_check(struct sm_file *file, struct sm_error *err);

/* Whether split points in the file are found by scanning from its start. */
static inline bool sm_file_needs_sequential_scan(const struct sm_file *file)
{
    return !file->layout.whole && (file->layout.walk || !file->format->sync);
}

/* Whether `sync` from a position needs its offset in the file, which can cost a pass over all
 * before it: to align characters, or to keep out of the header. */
static inline bool sm_file_needs_offset(const struct sm_file *file, struct sm_position position)
{
    return file->layout.aligned || position.unit_bit == 0 ||
           (file->preamble.size && position.unit_bit / 8 < file->head_stored_size);
}

static inline bool sm_file_has_trailer(const struct sm_file *file)
{
    return file->layout.has_trailer && !file->layout.whole;
}

static inline bool sm_file_is_uncombinable(const struct sm_file *file)
{
    return file->layout.alone || file->layout.repeats_trailer;
}

/* Returns an excerpt that covers all of `file`. */
static inline struct sm_excerpt sm_file_get_excerpt(const struct sm_file *file)
{
    return (struct sm_excerpt){&file->stored,          &file->layout,          file->preamble,
                               file->row_groups.items, file->row_groups.count, 0};
}

/* Returns why `file`, which has layout.whole, is not split, as a clause to follow "as". */
const char *sm_file_get_unsplittable_reason(const struct sm_file *file);

/* Whether planning by size splits `file`. If not, sm_file_add_unsplit_reason appends the reason to
 * `out`, as in "it is empty". */
bool sm_file_is_split_by_size(const struct sm_file *file);
void sm_file_add_unsplit_reason(const struct sm_file *file, struct sm_buffer *out);

/* Returns the part of the header that files must share to be compatible. */
struct sm_bytes sm_file_get_columns(const struct sm_file *file);

/* Whether two files have one format, and differ in no way that matters to its dialect. */
bool sm_files_have_same_dialect(const struct sm_file *a, const struct sm_file *b);

/* Whether `a` and `b` can share one header. False if either has layout.whole. */
bool sm_files_are_compatible(const struct sm_file *a, const struct sm_file *b);

/* Returns the bytes to append to `tail`, the end of the last record of `file`, so that it does
 * not run into the next file's first record; empty if none are needed. */
struct sm_bytes sm_file_get_missing_terminator(const struct sm_file *file, struct sm_bytes tail);
/* The same, whether or not a file follows. */
struct sm_bytes sm_layout_get_missing_terminator(const struct sm_layout *layout,
                                                 struct sm_bytes tail);

/* Returns `digest` updated with the identity of `file` and how it is parsed. It includes ctime,
 * which reveals an edit whose mtime was restored. */
uint64_t sm_file_compute_digest(const struct sm_file *file, uint64_t digest);

/* Fills `err` with `code` and `cause` at `decoded_offset` in `file`, and returns -1. */
int sm_file_fail(const struct sm_file *file, int code, uint64_t decoded_offset, const char *cause,
                 struct sm_error *err);
