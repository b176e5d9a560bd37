/* Line-based formats in which a line's prefix marks it as header, or as the start or end of a
 * record. Each is a table at the end of this file, whose `variant` is a struct prefix_rules. */
#include "format/common/lines.h"
#include "format/common/rules.h"
#include "format/common/string_util.h"
#include "format/prefixed/genomics_fields.h"
#include "format/prefixed/genomics_keys.h"
#include "format/prefixed/gff_keys.h"
#include "format/prefixed/overlap.h"
#include "format/prefixed/signatures.h"
#include "format/prefixed/tracks.h"

#include <ctype.h>
#include <xxhash.h>

/* With neither `start` nor `end`, a record is a line. */
struct prefix_rules {
    const char *header;     /* the prefixes of leading lines that are header, with bars between */
    bool header_is_comment; /* files with different headers can share a split */
    bool has_tracks;        /* a track line of the header applies to the records below it */
    bool has_preamble;      /* all that precedes the first record is header */

    const char *start; /* the prefix of a record's first line */
    bool ignores_case; /* of `start`, since rules 3 */
    /* Optional: whether a line with that prefix really starts a record. */
    bool (*is_start)(struct sm_bytes line, struct sm_bytes next_line);
    char leading_comment;            /* comments with this prefix belong to the next record */
    const char *missing_start_error; /* the error for other text above the first record */
    const char *end;                 /* without `start`: the whole of a record's last line */
    const char *end_markers[2]; /* with `end`: completes a last record, with LF and with CRLF */

    sm_signature *signature;
    sm_signature *rules_2_signature; /* optional: replaces it before rules 3 */
    /* Optional: the last step of `header`, which sets layout.grouped. */
    enum sm_verdict (*group)(struct sm_parser *parser, struct sm_window head);
};

static const struct prefix_rules *get_prefix_rules(const struct sm_parser *parser)
{
    return parser->format->variant;
}

static struct sm_bytes get_marker(const struct prefix_rules *rules)
{
    return sm_bytes_of(rules->start ? rules->start : rules->end ? rules->end : "");
}

/* Returns the first offset from `at` where a line starts with `first`, in either letter case, or
 * the window's size. Punctuation is rare enough to search for directly. */
static size_t find_line_with(unsigned style, struct sm_window window, size_t at, char first)
{
    constexpr char lowercase_bit = 'a' - 'A';

    if (!isalpha((unsigned char)first))
        return sm_find_prefixed_line(style, window, at, (struct sm_bytes){&first, 1});
    for (struct sm_line line; at < window.size; at = line.next) {
        if ((window.data[at] | lowercase_bit) == (first | lowercase_bit) &&
            sm_is_line_start(style, window, at))
            return at;
        if (!sm_line_find(style, window, at, &line))
            break;
    }
    return window.size;
}

/* Returns SM_DONE if the line at `at` has the format's start or end marker, and sets `*boundary`
 * to the record boundary that it implies; SM_FAILED if not; or SM_MORE. */
static enum sm_verdict match_marker_line(const struct sm_parser *parser, struct sm_window window,
                                         size_t at, size_t *boundary)
{
    const struct prefix_rules *rules = get_prefix_rules(parser);
    struct sm_bytes marker = get_marker(rules);
    bool ignores_case = rules->ignores_case && sm_get_rules(parser->options).refines_signatures;
    struct sm_line line;

    *boundary = at;
    if (window.size - at < marker.size && !window.last)
        return SM_MORE;
    if (window.size - at < marker.size ||
        (ignores_case ? strncasecmp(window.data + at, marker.data, marker.size)
                      : memcmp(window.data + at, marker.data, marker.size)) != 0)
        return SM_FAILED;
    if (rules->start && !rules->is_start)
        return SM_DONE;
    if (!sm_line_find(sm_get_line_style(parser->layout), window, at, &line))
        return SM_MORE;
    if (rules->end) {
        *boundary = line.next;
        return sm_trim(sm_slice(window, at, line.end)).size == marker.size ? SM_DONE : SM_FAILED;
    }

    struct sm_line next;
    if (!sm_line_find(sm_get_line_style(parser->layout), window, line.next, &next))
        return SM_MORE;
    return rules->is_start(sm_slice(window, at, line.end), sm_slice(window, line.next, next.end))
               ? SM_DONE
               : SM_FAILED;
}

/* Whether the line at `at` holds only white space, as far as the window shows it. */
static bool is_blank(struct sm_window window, size_t at)
{
    while (at < window.size && (window.data[at] == ' ' || window.data[at] == '\t'))
        at++;
    return at == window.size || sm_is_space(window.data[at]);
}

/* Moves the record start `boundary` back over the comment lines that precede it. Returns 0 if
 * the window's first line could be one of them. */
static size_t include_leading_comments(const struct sm_parser *parser, struct sm_window window,
                                       size_t boundary, bool first_is_whole)
{
    for (size_t at = boundary - 1; at > 0; at--) {
        if (!sm_is_line_start(sm_get_line_style(parser->layout), window, at))
            continue;
        if (window.data[at] == get_prefix_rules(parser)->leading_comment)
            boundary = at;
        else if (!is_blank(window, at))
            return boundary;
    }
    return first_is_whole ? boundary : 0;
}

/* Sets `*offset` to the boundary implied by the first marker line after `start`. Returns as
 * `sync` does. */
static enum sm_verdict find_boundary(const struct sm_parser *parser, struct sm_window window,
                                     size_t start, bool first_is_whole, size_t *offset)
{
    const struct prefix_rules *rules = get_prefix_rules(parser);
    struct sm_bytes marker = get_marker(rules);

    for (size_t at = start + 1;; at++) {
        at = find_line_with(sm_get_line_style(parser->layout), window, at, marker.data[0]);
        if (at == window.size)
            return sm_sync_missed(window, rules->leading_comment ? window.size : 1, offset);

        enum sm_verdict status = match_marker_line(parser, window, at, offset);
        if (status == SM_MORE) {
            *offset = rules->leading_comment ? 0 : at - 1;
            return SM_MORE;
        }
        if (status == SM_DONE && rules->leading_comment)
            *offset = include_leading_comments(parser, window, at, first_is_whole);
        if (status == SM_DONE && *offset)
            return SM_DONE;
    }
}

static enum sm_verdict find_record_start(struct sm_parser *parser, struct sm_window window,
                                         size_t *offset)
{
    return find_boundary(parser, window, 0, false, offset);
}

/* Moves `*at`, a line's start, past blank lines and those that start with `comment`. */
static enum sm_verdict skip_comments(const struct sm_parser *parser, struct sm_window window,
                                     char comment, size_t *at)
{
    for (struct sm_line line;; *at = line.next) {
        *at = sm_skip_empty_lines(window, *at);
        if (*at == window.size)
            return window.last ? SM_DONE : SM_MORE;
        if (!is_blank(window, *at) && (!comment || window.data[*at] != comment))
            return SM_DONE;
        if (!sm_line_find(sm_get_line_style(parser->layout), window, *at, &line))
            return SM_MORE;
    }
}

/* An end marker may be a record's only line. A start marker may have comments above it. */
static enum sm_verdict measure_record(const struct sm_parser *parser, struct sm_window window,
                                      size_t *used)
{
    const struct prefix_rules *rules = get_prefix_rules(parser);
    size_t first = 0;

    if (rules->end) {
        enum sm_verdict status = match_marker_line(parser, window, 0, used);
        if (status != SM_FAILED)
            return status;
    }
    if (rules->leading_comment &&
        skip_comments(parser, window, rules->leading_comment, &first) == SM_MORE)
        return SM_MORE;
    return find_boundary(parser, window, first, true, used);
}

static enum sm_verdict read_record(struct sm_parser *parser, struct sm_window window, size_t *used)
{
    if (measure_record(parser, window, used) == SM_MORE)
        return SM_MORE;

    size_t size = *used;
    while (size > 0 && (window.data[size - 1] == '\n' || window.data[size - 1] == '\r'))
        size--;
    return sm_trim(sm_slice(window, 0, size)).size ? sm_lines_emit(parser, window, size) : SM_DONE;
}

/* Other text above the first record is an error, or header where the format has a preamble. */
static enum sm_verdict find_first_record(struct sm_parser *parser, struct sm_window window)
{
    const struct prefix_rules *rules = get_prefix_rules(parser);
    struct sm_layout *layout = parser->layout;
    size_t at = sm_get_body_start(layout);
    size_t boundary = 0;

    if (skip_comments(parser, window, rules->leading_comment, &at) == SM_MORE)
        return SM_MORE;

    enum sm_verdict status =
        at < window.size ? match_marker_line(parser, window, at, &boundary) : SM_DONE;
    if (status != SM_FAILED)
        return status;
    if (rules->has_preamble) {
        struct sm_window head = sm_window_limit(window, SM_PROBE_SIZE);

        if (at < head.size && find_boundary(parser, head, at, true, &boundary) == SM_DONE &&
            boundary < head.size) {
            layout->header_size = boundary;
            return SM_DONE;
        }
    }
    return sm_reject(parser, at, "%s; --format text splits by line", rules->missing_start_error);
}

/* A file concatenated after this one must start directly below an end marker, so the marker is
 * supplied if it is or may be missing. Empty lines below it cannot be removed, so such a file
 * gets its own dialect. */
static void check_end_marker(struct sm_parser *parser)
{
    struct sm_layout *layout = parser->layout;
    struct sm_bytes text = sm_trim(parser->tail);
    struct sm_bytes closing =
        sm_bytes_of(get_prefix_rules(parser)->end_markers[layout->terminator.size > 1]);

    if (!parser->tail.size && !(layout->dialect & SM_CR_ENDS))
        layout->ending = layout->terminator = closing;
    if (!text.size)
        return;

    struct sm_bytes rest =
        sm_bytes_from(parser->tail, (size_t)(text.data - parser->tail.data) + text.size);
    sm_take_until(&rest, layout->ending.data[0]);
    if (!sm_ends_with(text, sm_bytes_of(get_prefix_rules(parser)->end)))
        layout->ending = layout->terminator = closing;
    else if (rest.size)
        layout->dialect = (uint32_t)XXH3_64bits_withSeed(
            text.data, text.size, XXH3_64bits(parser->name.data, parser->name.size));
}

static enum sm_verdict detect_format(struct sm_parser *parser, struct sm_window head,
                                     enum sm_clue phase, bool *matches)
{
    const struct prefix_rules *rules = get_prefix_rules(parser);
    bool is_rules_2 = rules->rules_2_signature && !sm_get_rules(parser->options).refines_signatures;

    return sm_recognise_by(is_rules_2 ? rules->rules_2_signature : rules->signature, parser, head,
                           phase, matches);
}

static enum sm_verdict read_header(struct sm_parser *parser, struct sm_window window)
{
    const struct prefix_rules *rules = get_prefix_rules(parser);
    enum sm_verdict status =
        sm_lines_read_prefixed_header(parser, window, rules->header ? rules->header : "");

    if (status == SM_DONE && rules->start && parser->options->header_records == SM_AUTO)
        status = find_first_record(parser, window);
    if (status == SM_DONE && rules->end)
        check_end_marker(parser);
    if (status == SM_DONE && rules->has_tracks)
        sm_store_track_digest(parser, window);
    if (rules->header_is_comment)
        parser->layout->columns_size = 0;
    if (status == SM_DONE && rules->group && sm_get_rules(parser->options).groups_by_name)
        status = rules->group(parser, window);
    return status;
}

#define PREFIX_RULES(...)                                                                          \
    .variant = &(const struct prefix_rules){__VA_ARGS__}, .recognise = detect_format,              \
    .header = read_header

/* A record is a line, or a block of lines. */
#define LINES(...)                                                                                 \
    PREFIX_RULES(__VA_ARGS__), .sync = sm_lines_sync, .next = sm_lines_next,                       \
        .skip = sm_lines_skip, .list = sm_lines_list
#define FEATURE_LINES(...)                                                                         \
    PREFIX_RULES(.header = SM_TRACK_HEADER, .has_tracks = true, __VA_ARGS__),                      \
        .sync = sm_lines_sync, .next = sm_features_next, .skip = sm_features_skip,                 \
        .list = sm_features_list
#define BLOCKS(...) PREFIX_RULES(__VA_ARGS__), .sync = find_record_start, .next = read_record

const struct sm_format sm_format_fasta = {
    .name = "fasta",
    .extensions = ".fasta .fa .fna .faa .ffn .frn .fas",
    .key = sm_get_read_key,
    .has_mates = true,
    BLOCKS(.header = ";|#", .header_is_comment = true, .start = ">",
           .missing_start_error = "a FASTA sequence must start with '>'", .group = sm_group_reads,
           .signature = sm_matches_fasta),
};

const struct sm_format sm_format_sam = {
    .name = "sam",
    .extensions = ".sam",
    .key = sm_get_alignment_key,
    .fields = &sm_sam_fields,
    .is_provenance = sm_is_sam_provenance,
    LINES(.header = "@", .group = sm_group_alignments, .signature = sm_matches_sam),
};

const struct sm_format sm_format_vcf = {
    .name = "vcf",
    .extensions = ".vcf",
    .key = sm_get_variant_key,
    .fields = &sm_vcf_fields,
    .is_provenance = sm_is_vcf_provenance,
    LINES(.header = "#", .group = sm_group_features, .signature = sm_matches_vcf,
          .rules_2_signature = sm_matches_rules_2_vcf),
};

const struct sm_format sm_format_gff = {
    .name = "gff",
    .extensions = ".gff .gff3 .gff2",
    .since_rules = 2,
    .key = sm_get_feature_key,
    .is_provenance = sm_is_gff_provenance,
    FEATURE_LINES(.group = sm_group_genes, .signature = sm_matches_gff),
};

const struct sm_format sm_format_gtf = {
    .name = "gtf",
    .extensions = ".gtf",
    .since_rules = 2,
    .key = sm_get_feature_key,
    .is_provenance = sm_is_gff_provenance,
    FEATURE_LINES(.group = sm_group_genes, .signature = sm_matches_gtf),
};

const struct sm_format sm_format_bed = {
    .name = "bed",
    .extensions = ".bed .bedgraph .bdg .bedpe .narrowpeak .broadpeak",
    .since_rules = 2,
    .is_provenance = sm_is_gff_provenance,
    FEATURE_LINES(.signature = sm_matches_bed),
};

const struct sm_format sm_format_maf = {
    .name = "maf",
    .extensions = ".maf",
    .since_rules = 2,
    BLOCKS(.header = SM_TRACK_HEADER, .header_is_comment = true, .start = "a",
           .is_start = sm_starts_maf_block,
           .missing_start_error = "a MAF block must start with an 'a' line",
           .signature = sm_matches_maf),
};

const struct sm_format sm_format_genbank = {
    .name = "genbank",
    .extensions = ".gb .gbk .gbff .genbank .gp .gpff",
    .since_rules = 2,
    BLOCKS(.has_preamble = true, .start = "LOCUS ",
           .missing_start_error = "a GenBank entry must start with LOCUS",
           .signature = sm_matches_genbank),
};

const struct sm_format sm_format_embl = {
    .name = "embl",
    .extensions = ".embl",
    .since_rules = 2,
    BLOCKS(.has_preamble = true, .start = "ID   ",
           .missing_start_error = "an EMBL entry must start with ID", .signature = sm_matches_embl),
};

const struct sm_format sm_format_sdf = {
    .name = "sdf",
    .extensions = ".sdf .sd .mol",
    .since_rules = 2,
    .hint = "is each molecule followed by a line of $$$$?",
    BLOCKS(.end = "$$$$", .end_markers = {"\n$$$$\n", "\r\n$$$$\r\n"}, .signature = sm_matches_sdf),
};

const struct sm_format sm_format_mol2 = {
    .name = "mol2",
    .extensions = ".mol2",
    .since_rules = 2,
    BLOCKS(.has_preamble = true, .start = "@<TRIPOS>MOLECULE", .leading_comment = '#',
           .missing_start_error = "a MOL2 molecule must start with @<TRIPOS>MOLECULE",
           .signature = sm_matches_mol2),
};

const struct sm_format sm_format_mbox = {
    .name = "mbox",
    .extensions = ".mbox .mbx",
    .since_rules = 2,
    BLOCKS(.start = "From ", .is_start = sm_starts_message,
           .missing_start_error = "a message must start with a 'From ' line and a header",
           .signature = sm_matches_mbox),
};

const struct sm_format sm_format_vcard = {
    .name = "vcard",
    .extensions = ".vcf .vcard",
    .since_rules = 2,
    BLOCKS(.start = "BEGIN:VCARD", .missing_start_error = "a vCard must start with BEGIN:VCARD",
           .ignores_case = true, .signature = sm_matches_vcard,
           .rules_2_signature = sm_matches_rules_2_vcard),
};
