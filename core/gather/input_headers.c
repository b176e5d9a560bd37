#include "gather/input_headers.h"

#include "boundary/gene_regions.h"
#include "boundary/trailer.h"
#include "gather/header_compare.h"
#include "gather/header_union.h"

static struct sm_named_header get_named_header(const struct sm_file *file)
{
    return (struct sm_named_header){file->source.path,
                                    sm_make_header(file->format, &file->layout, file->preamble)};
}

static bool has_header(const struct sm_file *file)
{
    return file->layout.header_size && !file->is_empty;
}

bool sm_file_get_header(const struct sm_plan *plan, size_t file, struct sm_header *header)
{
    const struct sm_file *it = plan->dataset->files.items[file];

    *header = get_named_header(it).header;
    header->records_at = plan->settings.records_at;
    /* With no record below it, a header may lack its line end, and match the start of any other. */
    return has_header(it) && (it->has_body || (it->layout.ending.size &&
                                               sm_ends_with(it->preamble, it->layout.ending)));
}

/* The rest of a table's dialect is only what each file's first rows happened to show. */
static uint32_t get_style(const struct sm_file *file)
{
    return file->layout.dialect & ~sm_get_builtin_hooks(file->format->name)->inferred_bits;
}

static int read_trailer(struct sm_file *file, struct sm_buffer *out, struct sm_error *err)
{
    struct sm_range range;
    int64_t size = sm_file_find_trailer(file, &range, err);

    if (size < 0)
        return -1;
    if (!sm_buffer_reserve(out, (size_t)size))
        return sm_fail_memory(err);
    out->size = (size_t)size;
    return sm_stream_read(&file->stream, &range, out->data, out->size, err) < 0 ? -1 : 0;
}

static int check_pair(struct sm_file *first, struct sm_file *other, struct sm_error *err)
{
    struct sm_named_header headers[] = {get_named_header(first), get_named_header(other)};
    bool is_in_union = sm_has_alignments(first->format) && sm_has_alignments(other->format);
    SM_AUTO_FREE struct sm_buffer first_trailer = {};
    SM_AUTO_FREE struct sm_buffer other_trailer = {};

    if (first->format == other->format && first->format->opaque && !is_in_union &&
        sm_check_schemas_match(
            first->format, sm_formats_get_options(first->formats), headers,
            (struct sm_excerpt[]){sm_file_get_excerpt(first), sm_file_get_excerpt(other)}, err) < 0)
        return -1;
    if (!is_in_union && sm_check_headers_match(&headers[0], &headers[1], err) < 0)
        return -1;
    if (first->format != other->format || get_style(first) != get_style(other))
        return sm_fail_to_merge(headers[0].name, headers[1].name, SM_KEEP_SEPARATE, err,
                                "they differ in format, encoding or line ends");
    if (!first->layout.repeats_trailer)
        return 0;
    if (read_trailer(first, &first_trailer, err) < 0 ||
        read_trailer(other, &other_trailer, err) < 0)
        return -1;
    return sm_check_trailers_match(headers, sm_buffer_get_bytes(&first_trailer),
                                   sm_buffer_get_bytes(&other_trailer), err);
}

static bool is_container(const struct sm_file *file)
{
    return file->traits.has_envelope || file->format->has_contents;
}

static bool is_table(const struct sm_file *file)
{
    return sm_is_table(file->format->name) && file->has_body && !file->error;
}

/* `first` is the first file that has any bytes. Either may lack a header. */
static int check_table(const struct sm_file *first, const struct sm_file *other,
                       struct sm_error *err)
{
    auto has_other_separator = sm_get_builtin_hooks(first->format->name)->has_other_separator;
    const char *cause = nullptr;

    if (has_header(other) && !has_header(first) && first->has_body && !first->error)
        cause = "the header of the second would come among the rows";
    else if (!is_table(first) || has_header(other))
        return 0;
    else if (has_other_separator(sm_formats_get_options(first->formats), &first->layout,
                                 &other->layout) ||
             get_style(first) != get_style(other))
        cause = "they differ in separator, encoding or line ends";
    else if (first->layout.schema != other->layout.schema)
        cause = SM_DIFFERENT_QUOTING;
    return cause ? sm_fail_to_merge(first->source.path, other->source.path, SM_KEEP_SEPARATE_TEXT,
                                    err, "%s", cause)
                 : 0;
}

/* `previous` and `file` are neighbours in the result. */
static int check_fasta_section(struct sm_file *previous, const struct sm_file *file,
                               struct sm_error *err)
{
    if (!sm_get_builtin_hooks(previous->format->name)->has_fasta_section)
        return 0;
    int result = previous->layout.alone ? 1 : sm_has_hidden_sequences(previous, err);
    return result <= 0 ? result
                       : sm_fail_to_merge(previous->source.path, file->source.path,
                                          SM_KEEP_SEPARATE, err, SM_FEATURES_AFTER_FASTA);
}

static int check_headers(const struct sm_plan *plan, struct sm_header_union *header_union,
                         struct sm_error *err)
{
    struct sm_file *first = nullptr;
    const struct sm_file *last = nullptr;
    const struct sm_file *any = nullptr;
    struct sm_file *previous = nullptr; /* that has records */

    for (size_t split = 0; split < plan->split_count; split++) {
        auto it = sm_plan_get_split(plan, split);
        for (size_t piece = 0; piece < it.piece_count; piece++) {
            struct sm_file *file = sm_split_get_piece(&it, piece).file;

            if (!file->is_empty && any && file != any &&
                (is_container(file) || is_container(any)) &&
                !(file->traits.has_envelope && any->traits.has_envelope))
                return sm_fail_to_merge(
                    any->source.path, file->source.path,
                    (file->layout.whole && file->layout.is_hollow) ||
                            (any->layout.whole && any->layout.is_hollow)
                        ? "--combine omits an XML file that is only the others' root, with no "
                          "children; otherwise " SM_KEEP_SEPARATE
                        : SM_KEEP_SEPARATE,
                    err, "one is a container, and the other is of another kind or stays whole");
            if (any && is_table(file) && check_table(any, file, err) < 0)
                return -1;
            if (file->has_body && previous && previous != file &&
                check_fasta_section(previous, file, err) < 0)
                return -1;
            previous = file->has_body ? file : previous;
            any = any || file->is_empty ? any : file;
            if (file == last || !(has_header(file) || (is_container(file) && !file->is_empty)))
                continue;
            if (sm_has_alignments(file->format) &&
                sm_header_union_add(header_union, file->source.path, file->preamble, err) < 0)
                return -1;
            if (first && check_pair(first, file, err) < 0)
                return -1;
            first = first ? first : file;
            last = file;
        }
    }
    return 0;
}

int sm_plan_merge_headers(const struct sm_plan *plan, struct sm_buffer *merged,
                          struct sm_error *err)
{
    SM_CLEANUP(sm_header_union_free) struct sm_header_union header_union = {};

    if (check_headers(plan, &header_union, err) < 0)
        return -1;
    return header_union.header_count > 1 ? sm_header_union_write(&header_union, merged, err) : 0;
}

bool sm_plan_has_only_whole_files(const struct sm_plan *plan)
{
    const struct sm_dataset *dataset = plan->dataset;

    if (sm_formats_get_forced(dataset->formats) || !sm_dataset_has_several_nonempty(dataset))
        return false;
    for (size_t index = 0; index < dataset->files.count; index++)
        if (!dataset->summaries[index].is_empty && !dataset->files.items[index]->layout.whole)
            return false;
    return true;
}
