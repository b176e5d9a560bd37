/* Grouping of the alignments of SAM and BAM: by read name, and by overlap in a file that is sorted
 * by coordinate. */
#pragma once

#include "format/prefixed/genomics_keys.h"

enum { SM_SAM_UNMAPPED = 0x4 };

/* The reference bases that an alignment covers. */
struct sm_reference_span {
    uint64_t reference; /* its index, or a digest of its name */
    uint64_t position;  /* from 1; 0 if the read is unplaced */
    uint64_t length;    /* 0 if the read is unmapped */
};

/* How a format's alignments are read: the span of a record's `value`, and layout.track_overlap. */
typedef struct sm_reference_span sm_span_reader(struct sm_bytes value);
typedef bool sm_overlap_tracker(struct sm_bytes value, uint64_t *coverage);

/* As layout.track_overlap, given the record's span. */
bool sm_track_span(struct sm_reference_span span, uint64_t *coverage);

/* Returns the weight of an alignment: 1 if it is primary or unnamed, and otherwise 0. */
size_t sm_weigh_alignment(struct sm_bytes name, uint64_t flags);

/* As sm_detect_grouping, but also sets layout.has_sam_header, and layout.track_overlap if the file
 * is sorted by coordinate. Where the header states no order, the first records decide. */
enum sm_verdict sm_group_alignments_by(struct sm_parser *parser, struct sm_window head,
                                       sm_record_weigher *weigh, sm_span_reader *get_span,
                                       sm_overlap_tracker *track_overlap);

/* The same, for SAM text. */
enum sm_verdict sm_group_alignments(struct sm_parser *parser, struct sm_window head);
