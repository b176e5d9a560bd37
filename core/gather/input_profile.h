/* What a gatherer knows about the input that its outputs were made from.
 *
 * Apart from the headers, it arrives as a description (sm_plan_describe_input), which output
 * directories store. A description is a sequence of entries "TAG SIZE VALUE\n", in which TAG is one
 * character and SIZE is the decimal size of VALUE. Unknown tags are ignored. */
#pragma once

#include "base/string_pool.h"
#include "format/builtin_hooks.h"
#include "format/registry.h"
#include "splitmount_output.h"

enum sm_description_tag {
    SM_TAG_FORMAT = 'f',        /* the name of the input's format */
    SM_TAG_COLUMN = 'n',        /* a column name */
    SM_TAG_VALUE = 'v',         /* a column name that is also a value */
    SM_TAG_OWN_VALUE = 's',     /* a column name that is a value of that same column */
    SM_TAG_DELIMITER = 'd',     /* --record-delimiter */
    SM_TAG_RECORD_LENGTH = 'l', /* --record-length, in decimal */
    SM_TAG_LINE_LIMIT = 'r',    /* in decimal: a longer output line comes from several records */
    SM_TAG_BINARY = 'b',        /* no value: the records are binary, and concatenate */
    SM_TAG_LONG_ARRAYS = 'a',   /* no value: JSON records contain long arrays */
    SM_TAG_MIXED = 'm',         /* no value: the splits are reordered, or of several files */
    SM_TAG_UNSORTED = 'u',      /* no value: the first records are out of coordinate order */
};

struct sm_column_name {
    struct sm_bytes text;
    bool is_value;
    bool is_own_value;
};

struct sm_input_profile {
    struct sm_formats *formats;
    const struct sm_format *stated_format;       /* by --gather, or null */
    const struct sm_builtin_hooks *stated_hooks; /* of that format; never null */
    SM_ARRAY(struct sm_header) headers;
    SM_ARRAY(struct sm_column_name) columns; /* sorted and unique after sm_profile_sort_columns */
    struct sm_string_pool pool;
    const struct sm_builtin_hooks *hooks; /* of the input's format; never null */
    struct sm_bytes delimiter;
    uint64_t record_length;
    uint64_t line_limit; /* or 0 if it is unknown */
    bool is_format_known;
    bool is_binary;
    bool are_outputs_splits;
    bool has_long_arrays;
    bool is_mixed;
    bool is_unsorted;
    bool has_mixed_quoting;
};

/* Initializes a zeroed `profile`. `format_name` is --gather, or null. Returns 0, or -1 with `err`
 * filled (EINVAL for an unknown format). Call sm_profile_free in both cases. */
SM_MUST_USE int sm_profile_init(struct sm_input_profile *profile, const char *format_name,
                                struct sm_error *err);
void sm_profile_free(struct sm_input_profile *profile);

/* Adds `header`, whose texts must outlive `profile`, and the column names in it. Returns 0, or -1
 * with `err` filled. */
SM_MUST_USE int sm_profile_add_header(struct sm_input_profile *profile,
                                      const struct sm_header *header, struct sm_error *err);

/* Adds a copy of `description`. Returns 0, or -1 with `err` filled (EBADMSG if it is malformed). */
SM_MUST_USE int sm_profile_add_description(struct sm_input_profile *profile,
                                           struct sm_bytes description, struct sm_error *err);

/* Must follow the last addition and precede sm_profile_find_column. */
void sm_profile_sort_columns(struct sm_input_profile *profile);

/* Returns the column that `cell` names, or null. Letter case, a leading "#" or "[1]" (bcftools) and
 * a trailing ".member" (flattened JSON) are ignored. */
const struct sm_column_name *sm_profile_find_column(const struct sm_input_profile *profile,
                                                    struct sm_bytes cell);

/* Returns the longest input header that `head` starts with, or null. */
const struct sm_header *sm_profile_find_header(const struct sm_input_profile *profile,
                                               struct sm_bytes head);

/* Returns whether `format`, which may be null, is SAM, BAM or CRAM. */
static inline bool sm_has_alignments(const struct sm_format *format)
{
    return format && sm_get_builtin_hooks(format->name)->has_alignments;
}

/* Reads the header of an output in `probe->format` into `probe->layout`. `known_header` is what the
 * output starts with, or null. `is_like_input` applies the input's --records-at and header. Returns
 * as sm_header_read does. */
enum sm_verdict sm_read_output_header(const struct sm_input_profile *profile,
                                      const struct sm_header *known_header, bool is_like_input,
                                      struct sm_probe *probe);
