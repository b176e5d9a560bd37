/* Expands a sparse tar member to the content that extraction gives. */
#pragma once

#include "splitmount_format.h"

/* Replaces `*content`, the member's stored bytes, with memory from parser->allocate. For GNU's type
 * 'S', `gnu_header` is the header block, and the sparse map is in it and in the blocks before
 * `*content`. Otherwise it is null, and `attributes` is the extended header, in pax form 0.0, 0.1
 * or 1.0. Returns SM_DONE or SM_FAILED; an expanded size above max_record_size is E2BIG. */
enum sm_verdict sm_tar_expand_sparse(struct sm_parser *parser, const char *gnu_header,
                                     struct sm_bytes attributes, struct sm_bytes *content);
