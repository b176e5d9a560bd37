#include "dataset/consistency.h"

#include "format/common/string_util.h"
#include "format/common/window.h"
#include "format/xml/scanner.h"

/* A larger file is whole for another reason than having few records. */
constexpr uint64_t MAX_STORED_SIZE = 4 * SM_MIB;

static bool has_xml_records(const struct sm_file *file)
{
    return file->format == &sm_format_xml && !file->layout.whole;
}

static bool is_small_document(const struct sm_file *file)
{
    return file->format == &sm_format_whole && !file->layout.binary && !file->error &&
           file->source.identity.size <= MAX_STORED_SIZE;
}

/* Returns 1 if the decoded `file` starts with `prefix`, 0 if not, or -1. */
static int has_prefix(struct sm_file *file, struct sm_bytes prefix, struct sm_error *err)
{
    [[gnu::cleanup(sm_decompressor_free)]] struct sm_decompressor head = {};

    if (sm_head_extend(&head, &file->source, file->stream.codec, prefix.size, err) < 0)
        return -1;
    return sm_starts_with(sm_buffer_get_bytes(&head.decoded), prefix);
}

/* Returns 1 if the decoded `file` is the start of `header`, with the root's start tag made
 * self-closing; 0 if not; or -1. */
static int has_self_closing_root(struct sm_file *file, struct sm_bytes header, struct sm_error *err)
{
    [[gnu::cleanup(sm_decompressor_free)]] struct sm_decompressor head = {};
    struct sm_xml_cursor cursor = {.window = {header.data, header.size, true, 0}};
    struct sm_xml_tag root;

    if (sm_xml_read_tag(&cursor, &root) != SM_DONE)
        return 0;
    size_t max_size = cursor.at + SM_KIB;
    if (sm_head_extend(&head, &file->source, file->stream.codec, max_size, err) < 0)
        return -1;

    struct sm_bytes text = sm_buffer_get_bytes(&head.decoded);
    struct sm_bytes opening = {header.data, cursor.at - strlen(">")};
    return text.size <= max_size && sm_starts_with(text, opening) &&
           sm_bytes_equal(sm_trim(sm_bytes_from(text, opening.size)), sm_bytes_of("/>"));
}

/* Such a file has neither records nor a header that others could follow, so it is omitted where
 * files may share a split. Returns 0, or -1 with `err` filled. */
static int mark_self_closing_root(const struct sm_dataset *dataset, struct sm_file *file,
                                  const struct sm_file *sibling, struct sm_error *err)
{
    const struct sm_settings *settings = &dataset->settings;
    bool is_candidate =
        is_small_document(file) || (file->format == &sm_format_xml && file->layout.is_hollow);
    int matches = is_candidate ? has_self_closing_root(file, sibling->preamble, err) : 0;

    if (matches <= 0)
        return matches;
    file->layout.is_hollow = true;
    file->is_empty = settings->splits || settings->combine || sm_is_copying(settings);
    return 0;
}

static bool is_omitted_document(const struct sm_file *file)
{
    return file->is_empty && file->layout.is_hollow && file->source.identity.size;
}

int sm_dataset_match_xml_siblings(struct sm_dataset *dataset, struct sm_error *err)
{
    struct sm_file **files = dataset->files.items;
    const struct sm_file *sibling = nullptr; /* the last one so far, or else the first */

    if (!dataset->settings.rules.refines_xml_header)
        return 0;
    for (size_t i = 0; !sibling && i < dataset->files.count; i++)
        sibling = has_xml_records(files[i]) ? files[i] : nullptr;
    for (size_t i = 0; sibling && i < dataset->files.count; i++) {
        int matches =
            is_small_document(files[i]) ? has_prefix(files[i], sibling->preamble, err) : 0;

        if (matches < 0 ||
            (!matches && mark_self_closing_root(dataset, files[i], sibling, err) < 0))
            return -1;
        if (has_xml_records(files[i]))
            sibling = files[i];
        if (!matches)
            continue;
        files[i]->format = &sm_format_xml;
        if (sm_file_probe_again(files[i], &dataset->opener, nullptr, err) < 0)
            return -1;
    }
    if (sibling)
        sm_dataset_drop_files(dataset, is_omitted_document);
    return 0;
}
