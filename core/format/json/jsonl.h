/* The jsonl format, and the sampling of a file's first JSON values. */
#pragma once

#include "base/buffer.h"
#include "splitmount_format.h"

/* A first value longer than this is treated as a single document. */
constexpr size_t SM_JSON_HEAD_LIMIT = 4 * SM_MIB;

struct sm_json_sample {
    bool is_json;         /* it starts like an object, or like an array of objects or strings */
    size_t value_count;   /* values started; 0 if the first is incomplete */
    char unexpected_byte; /* the byte other than { or [ where a value should start; or NUL */
    bool has_shared_line; /* two values share a line */
    bool is_single_value; /* the sample is one object or array */
    bool is_document;     /* and it has several lines */
    size_t start;         /* of the first value */
    char first;           /* its first byte; NUL if there is none, or in UTF-16 */
};

/* Fills `*sample` from the first values of `head`. Returns SM_DONE or SM_MORE. */
enum sm_verdict sm_json_sample_head(const struct sm_format_options *options, struct sm_window head,
                                    struct sm_json_sample *sample);

/* Returns the layout.whole_reason for the JSON document that starts with `head`. */
const char *sm_json_get_whole_reason(const struct sm_parser *parser, struct sm_window head);

/* The `sync` callback of jsonl and json. */
enum sm_verdict sm_jsonl_sync(struct sm_parser *parser, struct sm_window window, size_t *offset);

/* The `guess_boundary` hook of json. */
enum sm_verdict sm_json_guess_boundary(struct sm_parser *parser, struct sm_window window,
                                       size_t *offset);

extern const struct sm_format sm_format_jsonl;
