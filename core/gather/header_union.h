/* One header for several SAM, BAM or CRAM files: the first, with the @RG and @PG lines that only
 * the others have. Their remaining lines, apart from @CO, must be equal.
 *
 * Two @RG lines with one ID must have the same fields. Two @PG lines with one ID must name the same
 * program (PN); the first is kept, since the command lines of splits always differ. */
#pragma once

#include "format/prefixed/sam_header.h"
#include "gather/input_profile.h"

/* Starts zeroed. */
struct sm_header_union {
    size_t header_count;
    sm_string_list names;         /* of the first header, and of those that added a line */
    struct sm_buffer first_bytes; /* the whole first header */
    struct sm_sam_header first;
    struct sm_buffer common_lines; /* of the first header: all but @RG */
    struct sm_buffer added_read_groups;
    struct sm_buffer added_programs;
    void *definitions;                     /* a tsearch(3) tree of the @RG and @PG lines, by ID */
    SM_ARRAY(uint64_t) read_group_digests; /* in the order of the result */
    bool is_written;
};

void sm_header_union_free(struct sm_header_union *header_union);

/* Adds `header`, as sm_sam_header_parse takes it, of the file that errors call `name`. Returns 0,
 * or -1 with `err` filled: EBADMSG if it conflicts with an earlier one, or has a new @RG line after
 * sm_header_union_write. */
SM_MUST_USE int sm_header_union_add(struct sm_header_union *header_union, const char *name,
                                    struct sm_bytes header, struct sm_error *err);

/* The same for an output, without any claim of an order that its input has lost. */
SM_MUST_USE int sm_header_union_add_output(struct sm_header_union *header_union,
                                           const struct sm_input_profile *profile, const char *name,
                                           struct sm_bytes header, struct sm_error *err);

/* Appends the result to `out`. At least one header must have been added. Returns 0, or -1 with
 * `err` filled. */
SM_MUST_USE int sm_header_union_write(struct sm_header_union *header_union, struct sm_buffer *out,
                                      struct sm_error *err);

/* Returns whether two alignment headers of the input of `profile` differ in their @RG lines. */
bool sm_has_mixed_read_groups(const struct sm_input_profile *profile);
