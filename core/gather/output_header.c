#include "gather/output_header.h"

#include "format/common/lines.h"
#include "format/prefixed/signatures.h"
#include "gather/header_compare.h"

#define GFF_SIGNATURE "##gff-version"
#define BODY_DIRECTIVES "###|##FASTA"

/* Returns the input's header, unless it is a row of names or part of an envelope. */
static struct sm_bytes get_input_comments(const struct sm_input_profile *profile)
{
    const struct sm_header *input = profile->headers.items;

    return input && !sm_is_table(input->format) && !input->has_frame ? input->text
                                                                     : sm_bytes_of("");
}

size_t sm_measure_possible_header(const struct sm_input_profile *profile, struct sm_bytes text)
{
    struct sm_bytes rest = text;

    for (struct sm_bytes input = get_input_comments(profile);
         input.size && sm_has_prefix(rest, "#") && !sm_starts_with_any(rest, BODY_DIRECTIVES);
         sm_take_until(&input, '\n'))
        sm_take_until(&rest, '\n');
    return text.size - rest.size;
}

/* Returns the size of the leading comments of `text` that are parts of the input's header, such as
 * what `cut` leaves of it, starting at `size`. With `takes_directives`, GFF directives about the
 * whole file count too. Any other comment may describe the records below it, and so is data. */
static size_t measure_comment_header(const struct sm_input_profile *profile, struct sm_bytes text,
                                     size_t size, bool takes_directives)
{
    struct sm_bytes input_text = get_input_comments(profile);
    const char *input_prefix = profile->hooks->header_prefix;
    const char *prefixes = input_prefix && !takes_directives ? input_prefix : SM_TRACK_HEADER;

    /* As in column names, letter case is ignored if that is all that differs. */
    if (sm_starts_with_any(input_text, prefixes) && text.size >= input_text.size &&
        strncasecmp(text.data, input_text.data, input_text.size) == 0)
        return input_text.size;
    for (struct sm_bytes rest = sm_bytes_from(text, size); sm_starts_with_any(rest, prefixes);) {
        struct sm_bytes line = sm_take_until(&rest, '\n');
        bool is_directive = takes_directives && sm_starts_with_any(line, "##|#!") &&
                            !sm_starts_with_any(line, BODY_DIRECTIVES "|##sequence-region");

        if (!is_directive && !memmem(input_text.data, input_text.size, line.data, line.size))
            break;
        size = text.size - rest.size;
    }
    return size;
}

/* GFF, GTF and BED are recognised by their rows, so only ##gff-version signs their comments. */
static size_t measure_annotation_header(const struct sm_input_profile *profile,
                                        struct sm_bytes header)
{
    const struct sm_header *repeated = sm_profile_find_header(profile, header);
    const char *version = memmem(header.data, header.size, GFF_SIGNATURE, strlen(GFF_SIGNATURE));

    if (repeated)
        return repeated->text.size;
    if (!version)
        return profile->stated_format ? header.size : 0;

    size_t size = measure_comment_header(profile, header, (size_t)(version - header.data), true);
    return profile->stated_format ? MAX(size, sm_measure_possible_header(profile, header)) : size;
}

enum sm_verdict sm_find_signed_header(const struct sm_input_profile *profile, struct sm_window head,
                                      struct sm_header *header)
{
    struct sm_probe probe = {.name = sm_bytes_of(""), .head = head};

    /* Unlike the input, an output has no file name, so comments may hide the signature of SAM. */
    if (!profile->stated_format && sm_has_prefix(sm_window_bytes(head), "@CO\t"))
        probe.pinned_format = &sm_format_sam;
    enum sm_verdict verdict = sm_formats_probe(profile->formats, &probe);
    const struct sm_format *format = probe.format;
    if (profile->stated_format ? sm_is_table(format->name)
                               : !format->is_provenance && !format->opaque)
        return SM_DONE;
    if (verdict == SM_DONE && probe.layout.header_size && !probe.layout.whole) {
        *header =
            sm_make_header(format, &probe.layout, sm_slice(head, 0, probe.layout.header_size));
        if (sm_get_builtin_hooks(format->name)->has_comment_header) {
            header->text.size = measure_annotation_header(profile, header->text);
            header->title_size = 0;
            header->columns_size = header->text.size;
        }
    }
    return verdict == SM_MORE ? SM_MORE : SM_DONE;
}

enum sm_verdict sm_find_output_header(const struct sm_input_profile *profile, struct sm_window head,
                                      struct sm_header *header)
{
    struct sm_bytes text = sm_window_bytes(head);

    *header = (struct sm_header){};
    if (profile->stated_hooks->is_plain_text)
        return SM_DONE;
    if (sm_find_signed_header(profile, head, header) == SM_MORE)
        return SM_MORE;
    if (header->text.size)
        return SM_DONE;
    for (size_t index = 0; !head.last && index < profile->headers.count; index++)
        if (sm_starts_with(profile->headers.items[index].text, text))
            return SM_MORE;

    const struct sm_header *repeated = sm_profile_find_header(profile, text);
    if (repeated && !repeated->has_frame &&
        (!sm_is_table(repeated->format) || sm_read_bom(head, &(size_t){}) & SM_UTF16)) {
        *header = *repeated;
    } else if (!repeated && profile->headers.count && !profile->stated_format) {
        size_t size = measure_comment_header(profile, text, 0, false);

        if (size == head.size && !head.last)
            return SM_MORE;
        *header = (struct sm_header){.text = {text.data, size},
                                     .columns_size = size,
                                     .format = profile->headers.items->format};
    }
    if (header->text.size && !header->table)
        header->table = sm_formats_find_by_name(profile->formats, header->format);
    return SM_DONE;
}
