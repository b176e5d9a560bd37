/* Field accessors: look up the fields that a KEY names. Each record syntax has a table of
 * callbacks. */
#pragma once

#include "format/common/key_extractor.h"

/* One of the names in a key, on one file. */
struct sm_field {
    const struct sm_key_source_file *file;
    const char *option; /* for messages */
    const char *name;
    uint64_t number;   /* the name as a number from 1, or 0; `bind` may change it */
    void *state;       /* from `bind`; freed with free() */
    char *column_name; /* from `bind`, if the file spells the name otherwise; freed likewise */
    bool is_declared;  /* from `bind`, in a syntax whose header declares optional fields */
};

struct sm_fields {
    /* Optional: resolves field->name, once per file. Returns 0, or -1 with EINVAL in `err` if no
     * record can have that field. */
    int (*bind)(struct sm_field *field, struct sm_error *err);
    /* Sets `*value` to part of the record or, if that needs rewriting, to all of `scratch`, which
     * starts empty and is checked by the caller. False if the record lacks the field. */
    bool (*find)(const struct sm_field *field, const struct sm_record *record,
                 struct sm_buffer *scratch, struct sm_bytes *value);
    /* Optional: returns why `find` would misread the record, or null. */
    const char *(*check_record)(const struct sm_record *record);
    /* Optional: if the record whose own key is `name` belongs with another, appends that one's name
     * to `alias` and returns true. Every key is then taken from `alias`. A table that has only this
     * function uses sm_line_fields for the rest. */
    bool (*resolve_alias)(const struct sm_key_source_file *file, struct sm_bytes name,
                          struct sm_buffer *alias);
    /* `find` gives null as null `data`. Otherwise the syntax has no null but the empty value. */
    bool has_null;
    /* A key with a name in it takes each record by itself, in place of the format's own groups. */
    bool names_override_groups;
    /* Long runs of records may lack a field, so a sample cannot show that a name is misspelt. */
    bool has_sparse_fields;
};

/* Numbered fields delimited by TAB or --separator: the default if a format has no `fields`. */
extern const struct sm_fields sm_line_fields;
extern const struct sm_fields sm_csv_fields;
extern const struct sm_fields sm_json_fields;

static inline struct sm_bytes sm_get_field_separator(const struct sm_format_options *options)
{
    return options->separator.size ? options->separator : sm_bytes_of("\t");
}
