#include "format/prefixed/signatures.h"

#include "format/common/binary_detection.h"
#include "format/common/lines.h"
#include "format/common/rules.h"
#include "format/common/string_util.h"

#define DIGITS "0123456789"
#define UPPERCASE "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define LETTERS UPPERCASE "abcdefghijklmnopqrstuvwxyz"
#define RESIDUES LETTERS "*-."

/* No word is this long, so a line of as many letters is a sequence. */
enum { MIN_CERTAIN_SEQUENCE_SIZE = 200 };

/* Takes the first line that is not empty, and starts with none of `comments`. */
static struct sm_bytes take_content_line(struct sm_bytes *rest, const char *comments)
{
    while (rest->size) {
        struct sm_bytes line = sm_take_line(rest);
        if (sm_trim(line).size && !sm_starts_with_any(line, comments))
            return line;
    }
    return *rest;
}

static bool has_line(struct sm_bytes head, const char *prefixes)
{
    while (head.size)
        if (sm_starts_with_any(sm_take_line(&head), prefixes))
            return true;
    return false;
}

static bool consists_of(struct sm_bytes text, const char *alphabet)
{
    for (size_t at = 0; at < text.size; at++)
        if (!text.data[at] || !strchr(alphabet, text.data[at]))
            return false;
    return text.size > 0;
}

/* Returns whether field i of `line` consists of alphabets[i], for each i below `count`. A null
 * alphabet accepts any non-empty field. */
static bool has_fields(struct sm_bytes line, const char *const *alphabets, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct sm_bytes field = sm_take_until(&line, '\t');
        if (alphabets[i] ? !consists_of(field, alphabets[i]) : !field.size)
            return false;
    }
    return true;
}

/* A long read's + line may lie past the head. The hunks of a diff start with @@. */
static bool is_fastq(struct sm_bytes head)
{
    size_t base_count = 0;
    size_t score_count = 0;
    struct sm_bytes name = take_content_line(&head, "");

    if (!sm_take_prefix(&name, "@") || sm_has_prefix(name, "@ "))
        return false;
    while (head.size && head.data[0] != '+') {
        struct sm_bytes line = sm_take_line(&head);
        if (line.size && !consists_of(line, RESIDUES "0123"))
            return false;
        base_count += line.size;
    }
    sm_take_line(&head);
    do
        score_count += sm_take_line(&head).size;
    while (head.size && score_count < base_count);
    if (head.size)
        return score_count == base_count && strchr("@\r\n", head.data[0]);
    return base_count && (score_count == base_count || base_count >= MIN_CERTAIN_SEQUENCE_SIZE);
}

/* Quoted mail and transcripts start with > too, but have sentences. Lines of numbers are QUAL. */
static bool is_fasta(struct sm_bytes head)
{
    struct sm_bytes title = take_content_line(&head, ";|#");
    bool has_sequence = !head.size && title.size > SM_PROBE_SIZE / 2;

    if (!sm_has_prefix(title, ">"))
        return false;
    for (struct sm_bytes line; (line = sm_trim(take_content_line(&head, ">|;|#"))).size;) {
        if (!consists_of(line, RESIDUES) && !consists_of(line, DIGITS " ") &&
            !consists_of(line, "ACGT0123."))
            return false;
        has_sequence = true;
    }
    return has_sequence;
}

/* Tools that convert between FASTQ and FASTA often keep the extension. */
static bool matches_fastq(struct sm_bytes head, bool has_extension)
{
    return has_extension ? !is_fasta(head) : is_fastq(head);
}

bool sm_matches_fasta(struct sm_bytes head, bool has_extension)
{
    return has_extension ? !is_fastq(head) : is_fasta(head);
}

bool sm_matches_sam(struct sm_bytes head, bool has_extension)
{
    static const char *const fields[] = {
        nullptr, DIGITS, nullptr,    DIGITS,       DIGITS, DIGITS "MIDNSHP=X*",
        nullptr, DIGITS, DIGITS "-", LETTERS "*=."};

    return has_extension || sm_starts_with_any(head, "@HD\t|@SQ\t|@RG\tID:|@PG\tID:") ||
           has_fields(take_content_line(&head, "@CO\t"), fields, SM_COUNT(fields));
}

bool sm_matches_rules_2_vcard(struct sm_bytes head, bool has_extension)
{
    return has_extension && sm_has_prefix(take_content_line(&head, ""), "BEGIN:VCARD");
}

bool sm_matches_vcard(struct sm_bytes head, bool)
{
    struct sm_bytes line = take_content_line(&head, "");
    struct sm_bytes mark = sm_bytes_of("BEGIN:VCARD");

    return line.size >= mark.size && strncasecmp(line.data, mark.data, mark.size) == 0;
}

bool sm_matches_rules_2_vcf(struct sm_bytes head, bool has_extension)
{
    return has_extension ? !sm_matches_rules_2_vcard(head, has_extension)
                         : sm_matches_vcf(head, has_extension);
}

bool sm_matches_vcf(struct sm_bytes head, bool has_extension)
{
    if (has_extension)
        return !sm_matches_vcard(head, has_extension);
    return sm_has_prefix(head, "##fileformat=VCF") ||
           sm_has_prefix(take_content_line(&head, "##"),
                         "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO");
}

static bool is_feature(struct sm_bytes line)
{
    static const char *const fields[] = {nullptr,          nullptr, nullptr, DIGITS, DIGITS,
                                         (DIGITS ".eE+-"), "+-.?",  "012.",  nullptr};

    return has_fields(line, fields, SM_COUNT(fields));
}

bool sm_matches_gtf(struct sm_bytes head, bool has_extension)
{
    struct sm_bytes line = take_content_line(&head, SM_TRACK_HEADER);

    return has_extension || (is_feature(line) && sm_contains(line, "gene_id \""));
}

bool sm_matches_gff(struct sm_bytes head, bool has_extension)
{
    return has_extension || sm_has_prefix(head, "##gff-version") ||
           is_feature(take_content_line(&head, SM_TRACK_HEADER));
}

/* A .bed file with a row of column names is CSV, and a PLINK .bed file is binary. */
bool sm_matches_bed(struct sm_bytes head, bool has_extension)
{
    struct sm_bytes rest = head;
    struct sm_bytes line = take_content_line(&rest, SM_TRACK_HEADER);
    size_t name_size = 0;

    if (!has_extension && !sm_starts_with_any(head, "track name=|track type=|browser position "))
        return false;
    while (name_size < line.size && !sm_is_space(line.data[name_size]))
        name_size++;
    rest = sm_trim(sm_bytes_from(line, name_size));
    if (!line.size)
        return has_extension;
    return !sm_has_prefix(head, SM_PLINK_MAGIC) && rest.size &&
           consists_of((struct sm_bytes){rest.data, 1}, DIGITS "-");
}

bool sm_starts_maf_block(struct sm_bytes line, struct sm_bytes)
{
    return line.size == 1 || sm_is_space(line.data[1]);
}

/* Mutation Annotation Format has the same extension, and is read as CSV. */
bool sm_matches_maf(struct sm_bytes head, bool has_extension)
{
    bool is_declared = sm_has_prefix(head, "##maf");
    struct sm_bytes line = take_content_line(&head, SM_TRACK_HEADER);

    if (!line.size)
        return has_extension || is_declared;
    if (has_extension || is_declared)
        return line.data[0] == 'a' && sm_starts_maf_block(line, head);
    return sm_has_prefix(line, "a score=") && sm_has_prefix(head, "s ");
}

bool sm_matches_genbank(struct sm_bytes head, bool has_extension)
{
    struct sm_bytes rest = head;
    struct sm_bytes line = take_content_line(&rest, "");

    if (has_extension || sm_contains(line, "Genetic Sequence Data Bank"))
        return !line.size || has_line(head, "LOCUS ");
    return sm_has_prefix(line, "LOCUS ") &&
           has_line(rest, "DEFINITION |ACCESSION |FEATURES |ORIGIN|//");
}

bool sm_matches_embl(struct sm_bytes head, bool has_extension)
{
    if (has_extension)
        return !sm_trim(head).size || has_line(head, "ID   ");
    return sm_has_prefix(take_content_line(&head, ""), "ID   ") &&
           sm_starts_with_any(sm_take_line(&head), "XX|AC   |DE   |SQ   |FH   |//");
}

/* The fourth line holds the counts of atoms and bonds. Other programs use .sdf for XML. */
bool sm_matches_sdf(struct sm_bytes head, bool has_extension)
{
    struct sm_bytes rest = head;
    struct sm_bytes line = {};

    for (int count = 0; count < 4; count++)
        line = sm_trim(sm_take_line(&rest));
    if (sm_ends_with(line, sm_bytes_of(" V2000")) || sm_ends_with(line, sm_bytes_of(" V3000")))
        return has_extension ||
               consists_of((struct sm_bytes){line.data, line.size - 6}, DIGITS " ");
    return (has_extension && (!head.size || has_line(head, "M  END|$$$$"))) ||
           (head.size && memchr(head.data, '$', head.size) && sm_contains(head, "\nM  END") &&
            has_line(head, "$$$$"));
}

bool sm_matches_mol2(struct sm_bytes head, bool has_extension)
{
    struct sm_bytes rest = head;
    struct sm_bytes line = take_content_line(&rest, "#");

    return has_extension ? !line.size || has_line(head, "@<TRIPOS>MOLECULE")
                         : sm_has_prefix(line, "@<TRIPOS>MOLECULE");
}

static bool contains_date(struct sm_bytes line)
{
    bool has_month = false;
    bool has_time = false;

    while (line.size) {
        struct sm_bytes word = sm_take_until(&line, ' ');
        has_month |= word.size == 3 &&
                     sm_starts_with_any(word, "Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec");
        has_time |= consists_of(word, DIGITS ":") && sm_contains(word, ":");
    }
    return has_month && has_time;
}

/* Not every writer escapes the lines of a body that start with "From ". */
bool sm_starts_message(struct sm_bytes line, struct sm_bytes next_line)
{
    struct sm_bytes sender = sm_trim(sm_bytes_from(line, strlen("From ")));

    if (!contains_date(sender) && sm_contains(sender, " ") && !sm_contains(sender, "@"))
        return false;
    return (sm_contains(next_line, ":") &&
            consists_of(sm_take_until(&next_line, ':'), LETTERS DIGITS "-_")) ||
           sm_has_prefix(next_line, ">From ");
}

bool sm_matches_mbox(struct sm_bytes head, bool has_extension)
{
    struct sm_bytes line = take_content_line(&head, "");

    if (!sm_has_prefix(line, "From "))
        return has_extension && !line.size;
    return (has_extension || contains_date(line)) && sm_starts_message(line, sm_take_line(&head));
}

enum sm_verdict sm_recognise_by(sm_signature *signature, const struct sm_parser *parser,
                                struct sm_window head, enum sm_clue phase, bool *matches)
{
    size_t bom_size = 0;

    if (!sm_get_rules(parser->options).detects_by_content ||
        (phase != SM_BY_NAME && phase != SM_BY_SIGNATURE))
        return SM_DONE;
    (void)sm_read_bom(head, &bom_size);
    *matches =
        signature(sm_slice(head, bom_size, MIN(head.size, SM_PROBE_SIZE)), phase == SM_BY_NAME) &&
        sm_is_text(head);
    return SM_DONE;
}

enum sm_verdict sm_recognise_fastq(struct sm_parser *parser, struct sm_window head,
                                   enum sm_clue phase, bool *matches)
{
    return sm_recognise_by(matches_fastq, parser, head, phase, matches);
}
