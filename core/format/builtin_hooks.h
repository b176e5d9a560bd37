/* What shared code needs to know about a built-in format beyond the public struct sm_format.
 * Every member is optional. */
#pragma once

#include "splitmount_format.h"

struct sm_buffer;
struct sm_schema;

typedef enum sm_verdict sm_sync_fn(struct sm_parser *parser, struct sm_window window,
                                   size_t *offset);

struct sm_builtin_hooks {
    const char *format_name;
    bool has_columns;       /* so a Hive partition directory adds a column to its records */
    bool has_record_path;   /* it accepts --records-at */
    bool has_named_members; /* a record is an archive member, and its key is its path */
    bool has_alignments;    /* its header is a SAM header, which may declare a sort order */
    bool is_delimited; /* its records are rows of cells, and its header is a row of column names */
    bool has_comment_header; /* it is recognised by its rows, and its header is only comments */
    bool has_fasta_section;  /* sequences may follow its records */
    bool has_open_schema;    /* any record may have columns that the others lack */
    bool has_json_schema;    /* its `name_columns` writes a JSON schema, not a list */
    bool is_binary_stream;   /* after any header, its binary records concatenate, with no trailer */
    bool has_json_records;   /* with `has_record_path`, they are the elements of one document */
    bool has_xml_records;
    bool has_file_records;     /* each file is one record, whatever its content */
    bool has_binary_payloads;  /* its records concatenate, and may be binary below a text header */
    bool is_plain_text;        /* no line is a header unless --header says so */
    const char *header_prefix; /* starts each line of its header, if that is not a comment */
    uint32_t inferred_bits; /* of layout.dialect; files that differ only in these can be merged */
    /* As `sync` with layout.walk: finds a possible record boundary after the window's start. */
    sm_sync_fn *guess_boundary;
    size_t max_group_size; /* records in an ordinary default group; 0 if there is no such limit */
    const char *grouped_records; /* what a long default group consists of, for a notice */
    /* Returns whether two files with the layouts `a` and `b` show different separators. */
    bool (*has_other_separator)(const struct sm_format_options *options, const struct sm_layout *a,
                                const struct sm_layout *b);
    /* Adds to `schema` the attributes of `file` that layout.schema hashes. */
    enum sm_verdict (*describe_schema)(struct sm_parser *parser, struct sm_excerpt file,
                                       struct sm_schema *schema);
    /* Appends to `out` the names of the document metadata in `header`, if it has any. */
    void (*list_metadata)(struct sm_bytes header, struct sm_buffer *out);
};

/* Returns the hooks of the format `format_name`; all are zero if it has none. Never null. */
const struct sm_builtin_hooks *sm_get_builtin_hooks(const char *format_name);
