/* Fills a preview from a file. What is specific to a format is in its struct sm_previewer. */
#pragma once

#include "format/schema/preview.h"
#include "info/head_reader.h"

/* Each member but the first is optional. */
struct sm_previewer {
    const char *format_name;
    /* For columns that the format defines: their names, with spaces between. */
    const char *column_names;
    /* For columns that a line of the header names: that line's prefix, and how much of it is not
     * part of the first name. */
    const char *column_line_prefix;
    size_t skipped_size;
    /* Adds properties and columns. `parser` can read `file`. */
    enum sm_verdict (*add_header)(struct sm_preview *preview, struct sm_file *file,
                                  struct sm_parser *parser);
    /* Sets the cells of `record`. The default shows its value as text. */
    void (*add_record)(struct sm_preview *preview, const struct sm_head_reader *reader,
                       const struct sm_record *record);
    /* The names of the bits in a column's `type_mask`, from the lowest, ending with null. */
    const char *const *type_names;
    /* For a format that emits no records: adds them, with `reader` at the start of the body.
     * Returns 0, or -1 with `err` filled. */
    int (*add_body)(struct sm_preview *preview, struct sm_head_reader *reader,
                    struct sm_error *err);
    bool has_no_rows; /* nothing after the header is decoded */
};

extern const struct sm_previewer sm_csv_previewer, sm_json_previewer, sm_bcf_previewer;

/* The `add_header` of SAM, BAM and CRAM, and that of VCF. */
enum sm_verdict sm_preview_sam_header(struct sm_preview *preview, struct sm_file *file,
                                      struct sm_parser *parser);
enum sm_verdict sm_preview_vcf_header(struct sm_preview *preview, struct sm_file *file,
                                      struct sm_parser *parser);

/* The `add_record` of SAM and BAM. */
void sm_preview_alignment(struct sm_preview *preview, const struct sm_head_reader *reader,
                          const struct sm_record *record);

/* Returns the line of the header of `file` that has its previewer's `column_line_prefix`, without
 * the skipped part; or an empty one. */
struct sm_bytes sm_find_column_line(const struct sm_file *file);

/* Fills `preview` from the header of `file` and at most `max_size` further bytes, before
 * `stored_end` as in struct sm_head_reader. Returns 0, or -1 with `err` filled and with the records
 * that precede the error. */
SM_MUST_USE int sm_preview_file(struct sm_preview *preview, struct sm_file *file,
                                uint64_t stored_end, size_t max_size, struct sm_error *err);
