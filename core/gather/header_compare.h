/* Whether one header can stand for another, and the error for files that do not merge. */
#pragma once

#include "format/builtin_hooks.h"
#include "format/traits.h"
#include "splitmount_output.h"

/* A header, and the name of its file or output. */
struct sm_named_header {
    const char *name;
    struct sm_header header; /* `table` is its format, or null */
};

static inline bool sm_is_table(const char *format_name)
{
    return sm_get_builtin_hooks(format_name)->is_delimited;
}

/* Returns the header of a file with `layout`, whose header bytes are `text`. */
struct sm_header sm_make_header(const struct sm_format *format, const struct sm_layout *layout,
                                struct sm_bytes text);

/* Returns the part of `header` that names the columns. */
static inline struct sm_bytes sm_get_header_columns(const struct sm_header *header)
{
    return (struct sm_bytes){header->text.data + header->title_size, header->columns_size};
}

/* Returns 0 if the headers differ at most in titles, provenance, quoting and line terminators.
 * Otherwise returns -1 with EBADMSG in `err`, which shows the first line that differs. */
SM_MUST_USE int sm_check_headers_match(const struct sm_named_header *first,
                                       const struct sm_named_header *other, struct sm_error *err);

/* Returns 0 if two files in `format` have one layout.schema. Otherwise returns -1 with EBADMSG in
 * `err`, which names the column that differs. `headers` and `files` each have two elements. */
SM_MUST_USE int sm_check_schemas_match(const struct sm_format *format,
                                       const struct sm_format_options *options,
                                       const struct sm_named_header headers[2],
                                       const struct sm_excerpt files[2], struct sm_error *err);

/* Returns 0 if the trailers `first` and `other`, of the files of `headers`, are equivalent.
 * Otherwise returns -1 with EBADMSG in `err`. */
SM_MUST_USE int sm_check_trailers_match(const struct sm_named_header headers[2],
                                        struct sm_bytes first, struct sm_bytes other,
                                        struct sm_error *err);

constexpr size_t SM_QUOTED_LINE_SIZE = 100;

/* Writes `line` from `start` on to `out`, in quotes and shortened, and returns `out`. */
const char *sm_quote_line(struct sm_bytes line, size_t start, char out[SM_QUOTED_LINE_SIZE]);
#define SM_QUOTED_LINE(line) SM_ESCAPED(sm_quote_line(line, 0, (char[SM_QUOTED_LINE_SIZE]){}))

#define SM_FEATURES_AFTER_FASTA                                                                    \
    "features would follow a ##FASTA section, which must end a GFF3 file"
#define SM_DIFFERENT_QUOTING "they quote or escape their fields in different ways"

/* Remedies. Concatenation is advised only for text, which it cannot corrupt. */
#define SM_KEEP_SEPARATE "keep them as separate files, as run --output DIR and split do"
#define SM_KEEP_SEPARATE_TEXT SM_KEEP_SEPARATE ", or concatenate them with --gather none"

/* Returns -1 with EBADMSG in `err`: `first` and `other` do not merge, for the cause that `format`
 * gives, and `remedy` is the advice. */
int sm_fail_to_merge(const char *first, const char *other, const char *remedy, struct sm_error *err,
                     const char *format, ...) SM_PRINTF(5);
