#include "format/prefixed/genomics_keys.h"

#include "format/common/block_iterator.h"
#include "format/common/string_util.h"

/* How much of the body is searched for a second key. */
constexpr size_t KEY_SAMPLE_SIZE = SM_MIB;

enum { MAX_READS_PER_NAME = 4 }; /* two mates and two index reads */

/* Every read's name goes through here, so it is searched eight bytes at a time. */
static struct sm_bytes get_first_word(struct sm_bytes text)
{
    const uint64_t ones = UINT64_MAX / 0xff;
    uint64_t bytes = 0;
    size_t at = 0;

    for (; at + sizeof bytes <= text.size; at += sizeof bytes) {
        memcpy(&bytes, text.data + at, sizeof bytes);
        if ((bytes - ones * (' ' + 1)) & ~bytes & ones << 7)
            break;
    }
    while (at < text.size && (unsigned char)text.data[at] > ' ')
        at++;
    return (struct sm_bytes){text.data, at};
}

/* fastq-dump --readids names mates SRR1.7.1 and SRR1.7.2; SRR1.1 and SRR1.2 are unrelated. */
static bool has_archive_mate_number(struct sm_bytes name)
{
    return name.size > 5 && name.data[name.size - 2] == '.' &&
           memcmp(name.data + 1, "RR", 2) == 0 && memchr(name.data, '.', name.size - 2);
}

enum sm_key_kind sm_get_alignment_key(struct sm_bytes value, struct sm_bytes *key)
{
    struct sm_bytes name = get_first_word(value);

    if (name.size >= 2 && (name.data[name.size - 1] == '1' || name.data[name.size - 1] == '2') &&
        (name.data[name.size - 2] == '/' || has_archive_mate_number(name)))
        name.size -= 2;
    *key = name;
    return SM_KEY_FOUND;
}

enum sm_key_kind sm_get_read_key(struct sm_bytes value, struct sm_bytes *key)
{
    return sm_get_alignment_key(sm_bytes_from(value, value.size > 0), key);
}

enum sm_key_kind sm_get_variant_key(struct sm_bytes value, struct sm_bytes *key)
{
    struct sm_bytes rest = sm_skip_fields(value, 1);
    struct sm_bytes position = sm_take_until(&rest, '\t');

    *key = (struct sm_bytes){value.data, (size_t)(position.data - value.data) + position.size};
    return SM_KEY_FOUND;
}

/* A malformed record is left for `next` to report. A record that fills the sample is a chromosome,
 * which has no mate, and would have to be read whole to get its key. */
enum sm_verdict sm_detect_grouping(struct sm_parser *parser, struct sm_window head,
                                   sm_record_weigher *weigh, size_t max_weight)
{
    struct sm_window body =
        sm_window_limit(sm_window_from(head, sm_get_body_start(parser->layout)), KEY_SAMPLE_SIZE);
    struct sm_block_iterator blocks = {(struct sm_parser_context *)parser, .window = body};
    struct sm_bytes first_key = {};
    size_t weight = 0;

    while (weight <= max_weight && sm_parse_next_block(&blocks)) {
        const struct sm_record *record = blocks.context->records.items;
        struct sm_bytes key = {};
        if (!blocks.context->records.count)
            continue;
        if (parser->format->key(record->key.data ? record->key : record->value, &key) !=
                SM_KEY_FOUND ||
            (first_key.data && !sm_bytes_equal(key, first_key)))
            break;
        first_key = key;
        weight += weigh ? weigh(record->value) : 1;
    }
    if (blocks.status == SM_MORE && body.size < KEY_SAMPLE_SIZE)
        return SM_MORE;
    parser->layout->grouped = weight <= max_weight && (first_key.data || blocks.status != SM_MORE);
    return SM_DONE;
}

enum sm_verdict sm_group_reads(struct sm_parser *parser, struct sm_window head)
{
    return sm_detect_grouping(parser, head, nullptr, MAX_READS_PER_NAME);
}

/* Unplaced variants sort first, at position 0, and do not count toward the limit. */
static size_t weigh_feature(struct sm_bytes value)
{
    return !sm_has_prefix(sm_skip_fields(value, 1), "0\t");
}

enum sm_verdict sm_group_features(struct sm_parser *parser, struct sm_window head)
{
    return sm_detect_grouping(parser, head, weigh_feature, SM_MAX_FEATURES_PER_KEY);
}

bool sm_is_sam_provenance(struct sm_bytes line)
{
    return sm_starts_with_any(line, "@PG\t|@CO\t");
}

/* Whether the text holds one of `words`, which are lower case with bars between, in any case. */
static bool contains_any_word(struct sm_bytes text, const char *words)
{
    for (struct sm_bytes rest = sm_bytes_of(words); rest.size;) {
        struct sm_bytes word = sm_take_until(&rest, '|');

        for (size_t at = 0; at + word.size <= text.size; at++)
            if (strncasecmp(text.data + at, word.data, word.size) == 0)
                return true;
    }
    return false;
}

/* Tools invent their own keys: bcftools_viewCommand, GATKCommandLine, SnpEffCmd, fileDate, VEP. */
bool sm_is_vcf_provenance(struct sm_bytes line)
{
    if (!sm_take_prefix(&line, "##"))
        return false;

    struct sm_bytes name = sm_take_until(&line, '=');
    return sm_starts_with_any(name, "VEP") ||
           contains_any_word(name, "command|cmd|version|date|time|source");
}

/* Directives start with ##. All else is a comment, but for those that name the genome. */
bool sm_is_gff_provenance(struct sm_bytes line)
{
    if (sm_starts_with_any(line, "##|#!"))
        return sm_starts_with_any(line, "##date|##source-version|#!date|#!processor");
    return sm_has_prefix(line, "#") && !memchr(line.data, '\t', line.size);
}
