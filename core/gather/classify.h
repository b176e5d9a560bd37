/* Classifying one output by its own decoded content. */
#pragma once

#include "gather/input_profile.h"

enum sm_output_kind {
    SM_OUTPUT_INCOMPLETE,  /* only the whole output can be classified or merged */
    SM_OUTPUT_STREAM,      /* records that concatenate, perhaps after a header */
    SM_OUTPUT_CONTAINER,   /* one file with an envelope, such as a JSON array or Parquet */
    SM_OUTPUT_AMBIGUOUS,   /* a container or one record of a stream; other outputs may decide */
    SM_OUTPUT_UNMERGEABLE, /* valid only as a file of its own */
};

struct sm_output_class {
    enum sm_output_kind kind;
    const struct sm_format *format; /* null if the format table has none for it */
    const char *description;        /* a constant, as in "each is DESCRIPTION" */
    const char *remedy;             /* a constant: the advice if it stays ambiguous */
    unsigned encoding;              /* SM_UTF16_LE or SM_UTF16_BE after such a BOM, or else 0 */
    bool is_binary;
    bool has_no_records;
    bool is_like_input; /* a document with the input's structure */
};

/* How much of an output sm_classify_output needs, unless the output is shorter. */
constexpr size_t SM_OUTPUT_HEAD_SIZE = 64 * SM_KIB;

/* Returns the class of the output that starts with `content`. If `content.last` is false the kind
 * is SM_OUTPUT_STREAM or SM_OUTPUT_INCOMPLETE; if it is true, never the latter. `follows_stream`
 * says that earlier outputs were streams, so that a lone JSON value or XML element is a record. */
struct sm_output_class sm_classify_output(const struct sm_input_profile *profile,
                                          struct sm_window content, bool follows_stream);

/* Returns whether an output whose first line is `line` cannot be a container. */
bool sm_is_stream_first_line(const struct sm_input_profile *profile, struct sm_bytes line);

/* Returns whether the JSON array that starts `text` has more elements than a row would. */
bool sm_is_long_json_array(struct sm_bytes text);

/* Returns whether `head` is neither lines of text nor NUL-separated text. */
bool sm_is_binary(struct sm_bytes head);

/* Returns whether `head` has the signature of a binary file format, such as BAM or zip. */
bool sm_has_binary_signature(const struct sm_input_profile *profile, struct sm_bytes head);
