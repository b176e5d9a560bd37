/* The cram format: alignments in compressed containers, which are record blocks.
 *
 * Containers are never decoded, so no reference sequence is needed, and the default groups follow
 * from their headers alone. In a file sorted by coordinate, those give the range of bases that each
 * container covers. Any other file is one group, since nothing shows whether a container's last
 * read has its mate in the next. */
#include "format/binary/cram.h"

#include "format/common/string_util.h"
#include "format/cram/container.h"
#include "format/prefixed/genomics_keys.h"
#include "format/prefixed/overlap.h"
#include "format/prefixed/sam_header.h"
#include "format/prefixed/sort_order.h"

#include <stdio.h>

enum { HAS_CHECKSUMS, REFERENCE_COUNT, IS_SORTED }; /* in layout.state */

/* The coverage after reads whose positions are unknown. */
constexpr uint64_t UNKNOWN_COVERAGE = UINT64_MAX;

static enum sm_verdict cram_recognise(struct sm_parser *, struct sm_window head, enum sm_clue clue,
                                      bool *matches)
{
    *matches = clue == SM_BY_MAGIC && sm_cram_has_signature(sm_window_bytes(head));
    return SM_DONE;
}

/* Records refer to @SQ and @RG lines by index, so the order of the lines matters. Returns the count
 * of @SQ lines. */
static uint64_t describe_header(struct sm_bytes header, struct sm_bytes text,
                                struct sm_schema *schema)
{
    uint64_t reference_count = 0;
    size_t line_number = 0;
    char version[16];

    (void)snprintf(version, sizeof version, "%d.%d", header.data[SM_CRAM_VERSION_OFFSET],
                   header.data[SM_CRAM_VERSION_OFFSET + 1]);
    sm_schema_add(schema, sm_bytes_of(version), "the CRAM version");
    while (text.size) {
        struct sm_bytes line = sm_trim(sm_take_until(&text, '\n'));

        reference_count += sm_has_prefix(line, "@SQ\t");
        if (line.size && !sm_is_sam_provenance(line))
            sm_schema_add(schema, line, "header definition %zu", ++line_number);
    }
    return reference_count;
}

enum sm_verdict sm_cram_describe_schema(struct sm_parser *, struct sm_excerpt file,
                                        struct sm_schema *schema)
{
    SM_CLEANUP(sm_sam_header_free) struct sm_sam_header header = sm_sam_header_parse(file.header);

    if (sm_cram_has_signature(file.header))
        describe_header(file.header, header.text, schema);
    return SM_DONE;
}

static bool track_any_container(struct sm_bytes, uint64_t *coverage)
{
    bool has_predecessor = *coverage;

    *coverage = UNKNOWN_COVERAGE;
    return has_predecessor;
}

/* A container of several references states no range, so it may overlap the one before it, and any
 * later one on the reference where it ends. Among unplaced reads, mates are adjacent. */
static bool track_sorted_container(struct sm_bytes bytes, uint64_t *coverage)
{
    struct sm_cram_container container = sm_cram_peek_container(bytes);
    bool follows_unknown = *coverage == UNKNOWN_COVERAGE;
    bool is_unbounded = follows_unknown || container.reference == SM_CRAM_UNPLACED;

    if (container.reference == SM_CRAM_SEVERAL_REFERENCES)
        return track_any_container(bytes, coverage);

    struct sm_reference_span span = {(uint32_t)container.reference,
                                     (uint32_t)MAX(container.start, 1),
                                     is_unbounded ? UINT64_MAX : (uint32_t)container.span};
    return sm_track_span(span, coverage) || follows_unknown;
}

static enum sm_verdict cram_parse_header(struct sm_parser *parser, struct sm_window window)
{
    struct sm_layout *layout = parser->layout;
    struct sm_bytes file = sm_window_bytes(window);
    SM_AUTO_FREE struct sm_buffer decoded = {};
    struct sm_schema schema = {};
    const char *error = nullptr;
    size_t size = 0;

    if (window.size == 0)
        return SM_DONE;
    if (window.size < SM_CRAM_VERSION_OFFSET + SM_CRAM_VERSION_SIZE)
        return SM_MORE;
    if (!sm_cram_has_signature(file))
        return sm_reject(parser, 0, "not a CRAM file of version 2.1, 3.0 or 3.1");

    enum sm_verdict verdict = sm_cram_read_header(file, &decoded, &size, &error);
    if (verdict == SM_FAILED)
        return decoded.failed ? sm_reject_memory(parser, 0) : sm_reject(parser, size, "%s", error);
    if (verdict == SM_MORE)
        return SM_MORE;

    enum sm_sort_order order = sm_get_sort_order(sm_buffer_get_bytes(&decoded));
    bool is_sorted = order == SM_ORDER_COORDINATE;

    layout->header_size = size;
    layout->state[HAS_CHECKSUMS] = sm_cram_has_checksums(file);
    layout->state[REFERENCE_COUNT] = describe_header(file, sm_buffer_get_bytes(&decoded), &schema);
    layout->state[IS_SORTED] = is_sorted;
    layout->schema = schema.digest;
    layout->has_trailer = layout->has_sam_header = true;
    /* A split of two such files would need a new header, which may be too long for -C. */
    layout->alone = sm_declares_order(sm_buffer_get_bytes(&decoded));
    layout->track_overlap = is_sorted ? track_sorted_container : track_any_container;
    layout->key_reason = is_sorted ? "is cut only between containers that do not overlap"
                                   : "is one group, as mates may lie in adjacent containers";
    return SM_DONE;
}

/* Emits the container as one record, for layout.track_overlap, and counts all its records. An EOF
 * container that more bytes follow, as old versions of `samtools cat` leave, is an empty block. */
static enum sm_verdict cram_next(struct sm_parser *parser, struct sm_window window, size_t *used)
{
    const uint64_t *state = parser->layout->state;
    struct sm_cram_container container = sm_cram_peek_container(sm_window_bytes(window));
    const char *error = nullptr;
    size_t size = 0;
    enum sm_verdict verdict =
        sm_cram_check_container(sm_window_bytes(window), state[HAS_CHECKSUMS], &size, &error);

    if (verdict == SM_FAILED)
        return sm_reject(parser, size, "%s", error);
    if (verdict == SM_MORE)
        return window.last ? sm_reject(parser, 0, "the CRAM container is truncated") : SM_MORE;
    if (sm_cram_is_eof_container(&container) && size == window.size)
        return window.last ? SM_END : SM_MORE;
    if (container.reference >= (int64_t)state[REFERENCE_COUNT] && container.record_count)
        return sm_reject(parser, 0, "the CRAM container is on a reference that the header lacks");
    *used = size;
    if (!container.record_count)
        return SM_DONE;
    parser->count += (uint64_t)container.record_count - 1;
    return parser->emit(parser, 0, SM_OFFSET_KEY, sm_slice(window, 0, size));
}

static enum sm_verdict cram_close(struct sm_parser *parser, const struct sm_excerpt *, size_t)
{
    return parser->write(parser, sm_cram_get_eof_container(parser->layout->state[HAS_CHECKSUMS]));
}

/* Only overlap groups containers. */
static enum sm_key_kind get_container_key(struct sm_bytes, struct sm_bytes *key)
{
    *key = sm_bytes_of("");
    return SM_KEY_UNIQUE;
}

const struct sm_format sm_format_cram = {
    .name = "cram",
    .since_rules = 3,
    .checked = true,
    .opaque = true,
    .recognise = cram_recognise,
    .header = cram_parse_header,
    .next = cram_next,
    .close = cram_close,
    .key = get_container_key,
};
