/* The lines of a gene are usually adjacent. In a file sorted by position, those of overlapping
 * genes interleave and a child can precede its parent, so only a change of sequence is a valid
 * boundary. */
#include "format/prefixed/gff_keys.h"

#include "format/common/lines.h"
#include "format/common/rules.h"
#include "format/common/string_util.h"
#include "format/prefixed/genomics_keys.h"

#include <xxhash.h>

constexpr size_t SAMPLE_SIZE = 256 * SM_KIB;

/* A line adds at most two digests, so half of the slots stay free. */
enum { SAMPLE_LINES = 2048, SLOT_COUNT = 4 * SAMPLE_LINES };

enum { TYPE_FIELD = 2, START_FIELD = 3, ATTRIBUTES_FIELD = 8 };

/* A line with no TAB is a part of the ##FASTA section. */
static bool is_feature(struct sm_bytes line)
{
    return !sm_has_prefix(line, "#") && memchr(line.data, '\t', line.size);
}

static struct sm_bytes unquote(struct sm_bytes text)
{
    text = sm_trim(text);
    return text.size >= 2 && text.data[0] == '"' ? (struct sm_bytes){text.data + 1, text.size - 2}
                                                 : text;
}

static struct sm_feature_names read_names(struct sm_bytes line)
{
    struct sm_bytes attributes = sm_skip_fields(line, ATTRIBUTES_FIELD);
    struct sm_feature_names names = {};

    /* AUGUSTUS gives a gene as `g1` and its transcript as `g1.t1`. */
    if (attributes.size > 1 && !memchr(attributes.data, ' ', attributes.size) &&
        !memchr(attributes.data, '=', attributes.size)) {
        const char *suffix = memmem(attributes.data, attributes.size, ".t", 2);
        names.gene = (struct sm_bytes){attributes.data, suffix ? (size_t)(suffix - attributes.data)
                                                               : attributes.size};
    }
    while (attributes.size && !names.gene.data) {
        struct sm_bytes attribute = sm_trim(sm_take_until(&attributes, ';'));

        if (sm_take_prefix(&attribute, "gene_id "))
            names.gene = unquote(attribute);
        else if (sm_take_prefix(&attribute, "Parent=") ||
                 sm_take_prefix(&attribute, "Derives_from="))
            names.parents = names.parents.data ? names.parents : attribute;
        else if (sm_take_prefix(&attribute, "ID=") || sm_take_prefix(&attribute, "transcript_id "))
            names.id = unquote(attribute);
    }
    return names;
}

struct sm_feature_names sm_get_linking_names(struct sm_bytes line)
{
    struct sm_feature_names names =
        is_feature(line) ? read_names(line) : (struct sm_feature_names){};

    if (names.parents.data &&
        sm_starts_with_any(
            sm_skip_fields(line, TYPE_FIELD),
            "exon\t|CDS\t|five_prime_UTR\t|three_prime_UTR\t|start_codon\t|stop_codon\t"))
        names.id = (struct sm_bytes){};
    return names;
}

/* A feature with no gene or ID attribute is its own group. */
enum sm_key_kind sm_get_feature_key(struct sm_bytes value, struct sm_bytes *key)
{
    struct sm_feature_names names = read_names(value);

    *key = names.gene.data ? names.gene : names.id.data ? names.id : value;
    return !is_feature(value) || names.parents.data ? SM_KEY_INHERITED : SM_KEY_FOUND;
}

static enum sm_key_kind get_sequence_key(struct sm_bytes value, struct sm_bytes *key)
{
    struct sm_bytes rest = value;

    *key = sm_take_until(&rest, '\t');
    return is_feature(value) ? SM_KEY_FOUND : SM_KEY_INHERITED;
}

static enum sm_key_kind get_file_key(struct sm_bytes value, struct sm_bytes *key)
{
    *key = (struct sm_bytes){value.data, 0};
    return SM_KEY_FOUND;
}

/* The ordering of features in the first SAMPLE_LINES lines. */
struct order_sample {
    uint64_t *seen; /* digests of each ID with its group, and of each key with its sequence */
    uint64_t group;
    struct sm_bytes key;
    struct sm_bytes sequence;
    uint64_t start; /* of the last line */
    bool is_interleaved;
    bool is_unsorted;
    bool has_multiple_starts; /* a gene's lines start at several positions, so genes may interleave
                               */
};

/* Adds `name` within `scope` to the set. Returns whether it was already present. */
static bool mark_seen(struct order_sample *sample, struct sm_bytes name, uint64_t scope)
{
    uint64_t digest = XXH3_64bits_withSeed(name.data, name.size, scope);
    size_t slot = digest % SLOT_COUNT;

    while (sample->seen[slot] && sample->seen[slot] != digest)
        slot = (slot + 1) % SLOT_COUNT;
    bool was_seen = sample->seen[slot];
    sample->seen[slot] = digest;
    return was_seen;
}

static void add_feature(struct order_sample *sample, struct sm_bytes line)
{
    struct sm_feature_names names = read_names(line);
    struct sm_bytes rest = sm_skip_fields(line, START_FIELD);
    struct sm_bytes sequence;
    struct sm_bytes key;
    uint64_t start = 0;

    (void)sm_parse_digits(sm_take_until(&rest, '\t'), &start);
    get_sequence_key(line, &sequence);
    if (sm_get_feature_key(line, &key) == SM_KEY_FOUND && !sm_bytes_equal(key, sample->key)) {
        sample->is_interleaved |= key.size < line.size &&
                                  mark_seen(sample, key, XXH3_64bits(sequence.data, sequence.size));
        sample->group++;
        sample->key = key;
    } else {
        sample->has_multiple_starts |= start != sample->start;
    }
    if (names.parents.data)
        sample->is_interleaved |=
            !mark_seen(sample, sm_take_until(&names.parents, ','), sample->group);
    if (names.id.data)
        mark_seen(sample, names.id, sample->group);
    sample->is_unsorted |= sm_bytes_equal(sequence, sample->sequence) && start < sample->start;
    sample->sequence = sequence;
    sample->start = start;
}

static bool ends_with_sequences(const struct sm_parser *parser, struct sm_window body)
{
    struct sm_bytes tail = sm_trim(parser->tail);
    const char *last = tail.size ? memrchr(tail.data, '\n', tail.size) : nullptr;

    /* Since rules 3 a last line that is neither feature nor comment is enough, as titles of
     * sequences may hold anything. */
    if (last && sm_get_rules(parser->options).groups_by_region && !body.last && last[1] != '#' &&
        !memchr(last, '\t', (size_t)(tail.data + tail.size - last)))
        return true;
    /* A full tail with no TAB and no comment can only be sequence. */
    return sm_contains(sm_window_bytes(body), "\n##FASTA") ||
           (last &&
            (sm_contains(tail, "\n##FASTA") || (!memchr(tail.data, '\t', tail.size) &&
                                                !memchr(tail.data, '#', tail.size) && !body.last)));
}

enum sm_verdict sm_group_genes(struct sm_parser *parser, struct sm_window head)
{
    struct sm_layout *layout = parser->layout;
    struct sm_window body =
        sm_window_limit(sm_window_from(head, sm_get_body_start(layout)), SAMPLE_SIZE);
    struct order_sample sample = {};
    struct sm_line line = {};

    if ((body.size < SAMPLE_SIZE && !body.last) || sm_group_features(parser, head) == SM_MORE)
        return SM_MORE;
    sample.seen = parser->allocate(parser, SLOT_COUNT * sizeof *sample.seen);
    if (!sample.seen)
        return SM_FAILED;
    memset(sample.seen, 0, SLOT_COUNT * sizeof *sample.seen);
    for (size_t count = 0, at = 0;
         count < SAMPLE_LINES && at < body.size && !sample.is_interleaved &&
         sm_line_find(sm_get_line_style(layout), body, at, &line);
         count++, at = line.next)
        if (is_feature(sm_slice(body, at, line.end)))
            add_feature(&sample, sm_slice(body, at, line.end));

    bool has_more = !body.last || line.next < body.size;
    if (ends_with_sequences(parser, body)) {
        layout->key = get_file_key;
        layout->alone = sm_get_rules(parser->options).groups_by_region;
        layout->key_reason = "is one group, as its features need the sequences at its end";
    } else if (sample.is_interleaved ||
               (layout->grouped && has_more && sample.has_multiple_starts && !sample.is_unsorted)) {
        layout->key = get_sequence_key;
        layout->key_reason = "is cut only between sequences, as its genes' lines may be mixed";
    }
    layout->grouped |= layout->key != nullptr;
    return SM_DONE;
}
