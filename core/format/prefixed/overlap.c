#include "format/prefixed/overlap.h"

#include "format/common/block_iterator.h"
#include "format/common/rules.h"
#include "format/common/string_util.h"
#include "format/prefixed/sort_order.h"

#include <xxhash.h>

/* `coverage` packs the low bits of the reference above the maximum end position of its spans. Two
 * references that agree in those bits only make a group longer. */
enum { END_BITS = 40 };
constexpr uint64_t MAX_END = (UINT64_C(1) << END_BITS) - 1;

/* Other alignments of a read are secondary or supplementary. */
enum { MAX_PRIMARIES_PER_NAME = 2, SAM_NOT_PRIMARY = 0x900 };

/* Index in layout.state of a flag that gives record indexes with coverage a different key. */
enum { TRACKS_OVERLAP_STATE = 3 };

/* An unsorted file is misdetected as sorted with a probability of about 2^-MIN_INCREASES. */
enum { MIN_INCREASES = 16, MAX_REFERENCE_CHANGES = 8 };
constexpr size_t ORDER_SAMPLE_SIZE = 256 * SM_KIB;

bool sm_track_span(struct sm_reference_span span, uint64_t *coverage)
{
    if (!span.position)
        return false;

    uint64_t reference_bits = span.reference << END_BITS;
    uint64_t covered_end = (*coverage & ~MAX_END) == reference_bits ? *coverage & MAX_END : 0;
    uint64_t start = MIN(span.position, MAX_END - 1);
    uint64_t end = start + MIN(MAX(span.length, 1), MAX_END - start);

    *coverage = reference_bits | MAX(covered_end, end);
    return start < covered_end;
}

static uint64_t sum_reference_lengths(struct sm_bytes cigar)
{
    uint64_t sum = 0;
    uint64_t length = 0;

    for (size_t i = 0; i < cigar.size; i++) {
        char code = cigar.data[i];

        if (code >= '0' && code <= '9') {
            length = length * 10 + (uint64_t)(code - '0');
            continue;
        }
        if (code == 'M' || code == 'D' || code == 'N' || code == '=' || code == 'X')
            sum += length;
        length = 0;
    }
    return sum;
}

static struct sm_reference_span get_sam_span(struct sm_bytes line)
{
    enum { QNAME, FLAG, RNAME, POS, MAPQ, CIGAR, FIELD_COUNT };
    struct sm_bytes fields[FIELD_COUNT];
    struct sm_reference_span span = {};
    uint64_t flags = 0;

    for (size_t i = 0; i < FIELD_COUNT; i++)
        fields[i] = sm_take_until(&line, '\t');
    if (sm_equals(fields[RNAME], "*") || !sm_parse_digits(fields[POS], &span.position))
        return (struct sm_reference_span){};
    span.reference = XXH3_64bits(fields[RNAME].data, fields[RNAME].size);
    if (!sm_parse_digits(fields[FLAG], &flags) || !(flags & SM_SAM_UNMAPPED))
        span.length = sum_reference_lengths(fields[CIGAR]);
    return span;
}

static bool track_sam_overlap(struct sm_bytes line, uint64_t *coverage)
{
    return sm_track_span(get_sam_span(line), coverage);
}

size_t sm_weigh_alignment(struct sm_bytes name, uint64_t flags)
{
    return sm_equals(name, "*") || !(flags & SAM_NOT_PRIMARY);
}

static size_t weigh_sam_line(struct sm_bytes value)
{
    struct sm_bytes name = sm_take_until(&value, '\t');
    uint64_t flags = 0;

    (void)sm_parse_digits(sm_take_until(&value, '\t'), &flags);
    return sm_weigh_alignment(name, flags);
}

/* A malformed record ends the sample, and is left for `next` to report. */
static enum sm_verdict sample_order(struct sm_parser *parser, struct sm_window head,
                                    sm_span_reader *get_span, bool *is_sorted)
{
    struct sm_window body =
        sm_window_limit(sm_window_from(head, sm_get_body_start(parser->layout)), ORDER_SAMPLE_SIZE);
    struct sm_block_iterator blocks = {(struct sm_parser_context *)parser, .window = body};
    struct sm_reference_span previous = {};
    size_t increase_count = 0;
    size_t change_count = 0;

    *is_sorted = false;
    while (increase_count < MIN_INCREASES && sm_parse_next_block(&blocks)) {
        struct sm_reference_span span = get_span(blocks.context->records.items->value);

        if (!span.position)
            break;
        if (span.reference != previous.reference ? ++change_count > MAX_REFERENCE_CHANGES
                                                 : span.position < previous.position)
            return SM_DONE;
        increase_count += previous.position && span.reference == previous.reference &&
                          span.position > previous.position;
        previous = span;
    }
    if (blocks.status == SM_MORE && !body.last && body.size < ORDER_SAMPLE_SIZE)
        return SM_MORE;
    *is_sorted = increase_count > 1;
    return SM_DONE;
}

enum sm_verdict sm_group_alignments_by(struct sm_parser *parser, struct sm_window head,
                                       sm_record_weigher *weigh, sm_span_reader *get_span,
                                       sm_overlap_tracker *track_overlap)
{
    struct sm_layout *layout = parser->layout;

    if (sm_detect_grouping(parser, head, weigh, MAX_PRIMARIES_PER_NAME) == SM_MORE)
        return SM_MORE;
    if (!sm_get_rules(parser->options).groups_by_region)
        return SM_DONE;

    enum sm_sort_order order = sm_get_sort_order(sm_slice(head, 0, layout->header_size));
    bool is_sorted = order == SM_ORDER_COORDINATE;
    if (order == SM_ORDER_UNKNOWN && layout->header_size &&
        sample_order(parser, head, get_span, &is_sorted) == SM_MORE)
        return SM_MORE;
    layout->has_sam_header = true;
    layout->state[TRACKS_OVERLAP_STATE] = is_sorted;
    layout->track_overlap = is_sorted ? track_overlap : nullptr;
    layout->key_reason = is_sorted ? "is cut only where no reads overlap" : nullptr;
    return SM_DONE;
}

enum sm_verdict sm_group_alignments(struct sm_parser *parser, struct sm_window head)
{
    return sm_group_alignments_by(parser, head, weigh_sam_line, get_sam_span, track_sam_overlap);
}
