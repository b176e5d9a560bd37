/* The SAM text in the header of a SAM, BAM or CRAM file.
 *
 * `header` is a whole SAM header, or the decoded bytes of a BAM or CRAM file before its records. */
#pragma once

#include "base/buffer.h"

struct sm_sam_header {
    const char *format_name; /* a constant, such as "BAM" */
    struct sm_bytes text;    /* without padding; empty if the header is malformed */
    /* The other bytes that decide how records are read, and a constant plural noun for them. */
    struct sm_bytes encoding;
    const char *encoding_name;
    bool indexes_read_groups; /* a record has the index of its @RG line, not the ID */
    struct sm_buffer decoded; /* owns `text` if that is a copy; check it with sm_buffer_check */
};

/* Returns the parts of `header`, which must outlive them. Free them with sm_sam_header_free. */
struct sm_sam_header sm_sam_header_parse(struct sm_bytes header);
void sm_sam_header_free(struct sm_sam_header *header);

/* Appends `header` to `out` with `text` in place of its own; unchanged if the two are equal. Check
 * `out` with sm_buffer_check. */
void sm_sam_header_replace_text(struct sm_bytes header, struct sm_bytes text,
                                struct sm_buffer *out);
