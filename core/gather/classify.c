#include "gather/classify.h"

#include "format/common/binary_detection.h"
#include "format/common/lines.h"
#include "format/common/string_util.h"
#include "format/json/navigator.h"
#include "format/json/scanner.h"
#include "format/xml/record_detection.h"
#include "format/xml/scanner.h"
#include "gather/header_compare.h"

#include <ctype.h>

/* Signatures that pass for text: cpio, ar, pickle protocol 0, PostScript and RTF. */
#define PRINTABLE_SIGNATURES "!<arch>\n|(lp0\n|(dp0\n|%!PS|{\\rtf"
#define CPIO_SIGNATURES "070701|070702|070707"

#define JSON_STREAM_REMEDY SM_KEEP_SEPARATE ", or concatenate JSON values with --gather jsonl"
#define JSON_ARRAY_REMEDY                                                                          \
    "--gather json merges them into one array, and --gather jsonl keeps each as a row"
#define XML_REMEDY                                                                                 \
    "--gather xml merges the roots' children under one root, if those are records; "               \
    "otherwise " SM_KEEP_SEPARATE
#define XML_ELEMENT_REMEDY                                                                         \
    "--gather xml merges their children under one root, and --gather text keeps each as a record"

enum {
    TAR_BLOCK_SIZE = 512,
    CPIO_HEADER_SIZE = 76,
    MAX_NUL_RUN = 16,      /* in NUL-separated text, a run is so many empty records */
    MAX_ROW_ELEMENTS = 16, /* the most that a command plausibly selects from one record */
    FOLLOWING_HEAD_SIZE = 64,
};

static const struct sm_output_class incomplete = {.kind = SM_OUTPUT_INCOMPLETE};
static const struct sm_output_class text_stream = {.kind = SM_OUTPUT_STREAM, .description = "text"};

static struct sm_output_class make_container(const struct sm_format *format)
{
    return (struct sm_output_class){SM_OUTPUT_CONTAINER, format, format->name,
                                    .is_like_input = true};
}

static struct sm_output_class make_unmergeable(const char *description)
{
    return (struct sm_output_class){SM_OUTPUT_UNMERGEABLE, .description = description};
}

static struct sm_output_class make_ambiguous(const struct sm_format *format,
                                             const char *description, const char *remedy)
{
    return (struct sm_output_class){SM_OUTPUT_AMBIGUOUS, format, description, remedy,
                                    .is_like_input = true};
}

static struct sm_output_class make_binary_stream(const struct sm_format *format)
{
    return (struct sm_output_class){SM_OUTPUT_STREAM, format,
                                    format ? format->name : "binary records", .is_binary = true};
}

/* Hive separates fields with \1, and a terminal's escape is \033. */
static bool is_control_byte(unsigned char byte)
{
    return (byte > 1 && byte < '\t') || (byte > '\r' && byte < '\033');
}

bool sm_is_binary(struct sm_bytes head)
{
    size_t size = MIN(head.size, SM_PROBE_SIZE);
    size_t control_count = 0;
    size_t longest_nul_run = 0;
    bool has_hive_separator = false;

    for (size_t offset = 0, nul_run = 0; offset < size; offset++) {
        unsigned char byte = (unsigned char)head.data[offset];

        nul_run = byte ? 0 : nul_run + 1;
        longest_nul_run = MAX(longest_nul_run, nul_run);
        control_count += is_control_byte(byte);
        has_hive_separator |= byte == 1;
    }
    if (longest_nul_run)
        return control_count || has_hive_separator || longest_nul_run > MAX_NUL_RUN ||
               memchr(head.data, 0xff, size);
    return control_count > (memchr(head.data, '\n', size) ? size / 32 : 0);
}

bool sm_has_binary_signature(const struct sm_input_profile *profile, struct sm_bytes head)
{
    struct sm_parser parser = {.options = sm_formats_get_options(profile->formats),
                               .name = sm_bytes_of("")};

    return sm_is_binary_container(&parser, (struct sm_window){head.data, head.size, false, 0}) ||
           sm_starts_with_any(head, PRINTABLE_SIGNATURES) ||
           (sm_starts_with_any(head, CPIO_SIGNATURES) && head.size > CPIO_HEADER_SIZE &&
            !memchr(head.data, '\n', CPIO_HEADER_SIZE) && memchr(head.data, 0, head.size));
}

static bool is_all_zero(struct sm_bytes bytes)
{
    return !bytes.data[0] && memcmp(bytes.data, bytes.data + 1, bytes.size - 1) == 0;
}

/* Returns the input's format if it is a plug-in's with an envelope, or else null. */
static const struct sm_format *get_plugin_container(const struct sm_input_profile *profile)
{
    const struct sm_format *format =
        profile->headers.count ? profile->headers.items->table : nullptr;

    return sm_format_is_container(format) &&
                   !sm_formats_find_by_name(profile->formats, format->name) &&
                   !profile->stated_format
               ? format
               : nullptr;
}

static bool has_records_at(const struct sm_input_profile *profile)
{
    return profile->headers.count && profile->headers.items->records_at;
}

/* Returns whether `content` has a header of `format`, which has an envelope. */
static bool has_container_header(const struct sm_input_profile *profile,
                                 const struct sm_format *format, struct sm_window content)
{
    struct sm_probe probe = {.head = content, .format = format};
    enum sm_verdict verdict = sm_read_output_header(
        profile, sm_profile_find_header(profile, sm_window_bytes(content)), true, &probe);

    return verdict == SM_MORE || (verdict == SM_DONE && !probe.layout.whole);
}

/* ---- JSON ---- */

bool sm_is_long_json_array(struct sm_bytes text)
{
    size_t count = 0;

    for (struct sm_json_member element = {};
         count <= MAX_ROW_ELEMENTS && sm_json_next_member(text, &element);)
        count++;
    return count > MAX_ROW_ELEMENTS;
}

static bool is_input_json_document(const struct sm_input_profile *profile)
{
    return profile->hooks->has_json_records && profile->hooks->has_record_path;
}

/* Returns whether the object that starts `text` has one of the input's column names in it. */
static bool mentions_column(const struct sm_input_profile *profile, struct sm_bytes text)
{
    for (struct sm_bytes object = {text.data, sm_json_measure_value(text)}; object.size;) {
        (void)sm_take_until(&object, '"');
        if (sm_profile_find_column(profile, sm_take_until(&object, '"')))
            return true;
    }
    return false;
}

/* A command prints an array either for its whole split, or for the one record that it selected. */
static struct sm_output_class classify_array(const struct sm_input_profile *profile,
                                             struct sm_window array)
{
    struct sm_output_class ambiguous = make_ambiguous(
        &sm_format_json, "one JSON array, which may be a document or a row", JSON_ARRAY_REMEDY);
    size_t first_offset = sm_skip_spaces(array, 1);
    bool has_json_records = profile->hooks->has_json_records;
    bool is_input_json = is_input_json_document(profile);

    /* From JSON Lines, "[]" may be a record's own empty array. */
    ambiguous.has_no_records =
        array.data[first_offset] == ']' &&
        (!has_json_records || is_input_json || memchr(array.data, '\n', array.size));
    /* Only a JSON record can contain an array of objects. */
    if (array.data[first_offset] == '{' &&
        (!has_json_records || mentions_column(profile, sm_slice(array, first_offset, array.size))))
        return make_container(&sm_format_json);
    if ((is_input_json || array.data[first_offset] == '{') && !profile->has_long_arrays &&
        sm_is_long_json_array(sm_window_bytes(array)))
        return make_container(&sm_format_json);
    return ambiguous;
}

/* `start` is the offset of an opening bracket. */
static struct sm_output_class classify_json(const struct sm_input_profile *profile,
                                            struct sm_window content, size_t start)
{
    bool is_array = content.data[start] == '[';
    size_t first_offset = sm_skip_spaces(content, start + 1);

    if (first_offset < content.size &&
        !strchr(is_array ? "]{[\"-0123456789tfnN" : "}\"", content.data[first_offset]))
        return text_stream;

    size_t size = sm_json_measure_value(sm_slice(content, start, content.size));
    if (size && sm_skip_spaces(content, start + size) < content.size)
        return text_stream;
    if (!content.last)
        return incomplete;
    if (!size)
        return text_stream;
    if (has_records_at(profile) && is_input_json_document(profile) && !is_array &&
        has_container_header(profile, &sm_format_json, content))
        return make_container(&sm_format_json);
    if (is_array)
        return classify_array(profile, (struct sm_window){content.data + start, size, true, 0});
    if (!memchr(content.data + start, '\n', size))
        return (struct sm_output_class){SM_OUTPUT_STREAM, &sm_format_jsonl, .description = "text"};
    return make_ambiguous(&sm_format_jsonl, "one multi-line JSON document", JSON_STREAM_REMEDY);
}

/* ---- XML ---- */

static bool is_input_root(const struct sm_input_profile *profile, struct sm_bytes name)
{
    if (!profile->headers.count || !profile->hooks->has_xml_records)
        return false;

    struct sm_bytes header = profile->headers.items->text;
    struct sm_xml_cursor cursor = {.window = {header.data, header.size, true, 0}};
    struct sm_xml_tag root;
    return sm_xml_read_tag(&cursor, &root) == SM_DONE && sm_bytes_equal(root.name, name);
}

/* The fields of one record are plain elements, whereas records have attributes or children.
 * `cursor` is just past the root's start tag. */
static bool has_structured_child(struct sm_xml_cursor cursor)
{
    struct sm_xml_tag child;
    struct sm_xml_tag next;

    return sm_xml_read_tag(&cursor, &child) == SM_DONE && child.kind != SM_XML_END &&
           (memchr(cursor.window.data + child.start, '=', cursor.at - child.start) ||
            (child.kind == SM_XML_START && sm_xml_read_tag(&cursor, &next) == SM_DONE &&
             next.kind != SM_XML_END));
}

static bool has_several_children(struct sm_xml_cursor cursor)
{
    struct sm_xml_tag tag;

    return sm_xml_read_tag(&cursor, &tag) == SM_DONE && tag.kind != SM_XML_END &&
           sm_xml_skip_content(&cursor, &tag) == SM_DONE &&
           sm_xml_read_tag(&cursor, &tag) == SM_DONE && tag.kind != SM_XML_END;
}

static bool is_empty_element(struct sm_xml_cursor cursor, const struct sm_xml_tag *tag)
{
    return tag->kind == SM_XML_EMPTY ||
           sm_has_prefix(sm_slice(cursor.window, sm_skip_spaces(cursor.window, cursor.at),
                                  cursor.window.size),
                         "</");
}

static struct sm_output_class classify_xml(const struct sm_input_profile *profile,
                                           struct sm_window content, size_t start,
                                           bool follows_stream)
{
    bool is_declared = sm_starts_with_any(sm_slice(content, start, content.size),
                                          "<?xml|<!DOCTYPE|<!doctype|<html");
    struct sm_xml_cursor cursor = {.window = content, .at = start};
    struct sm_xml_detection detection = {};
    struct sm_xml_tag root = {};

    if (follows_stream && !is_declared)
        return text_stream;
    enum sm_verdict verdict = sm_xml_read_tag(&cursor, &root);
    struct sm_xml_cursor inside = cursor;
    if (verdict == SM_DONE)
        verdict = root.kind == SM_XML_END ? SM_FAILED : sm_xml_skip_content(&cursor, &root);
    if (verdict == SM_DONE && sm_xml_skip_misc(&cursor) == SM_DONE)
        return text_stream;
    if (!content.last)
        return verdict == SM_FAILED && !is_declared ? text_stream : incomplete;
    if (verdict != SM_DONE)
        return is_declared ? make_unmergeable("one HTML or malformed XML document") : text_stream;

    bool is_like_input = is_input_root(profile, root.name);
    if (!is_like_input && sm_xml_is_document_root(root.name) && is_declared)
        return make_unmergeable("one XML or HTML document that is no list of records");
    if (!is_like_input &&
        (is_declared || (!profile->hooks->has_xml_records && has_structured_child(inside))))
        (void)sm_xml_detect_records(content, &detection);

    struct sm_output_class class =
        is_like_input || detection.has_records ? make_container(&sm_format_xml)
        : is_declared
            ? make_ambiguous(&sm_format_xml,
                             "one XML document with no repeated element in its root", XML_REMEDY)
            : make_ambiguous(&sm_format_xml, "one XML element, which may be a document or a record",
                             XML_ELEMENT_REMEDY);
    /* Children that all differ are the parts of a document, which merging would repeat. */
    if (is_declared && has_several_children(inside))
        class.remedy = SM_KEEP_SEPARATE;
    class.is_like_input = is_like_input;
    class.has_no_records = is_declared && is_empty_element(inside, &root);
    return class;
}

/* ---- Any output ---- */

static struct sm_output_class classify_text(const struct sm_input_profile *profile,
                                            struct sm_window content, bool follows_stream)
{
    size_t start = 0;

    (void)sm_read_bom(content, &start);
    start = sm_skip_spaces(content, start);
    if (start == content.size && content.last && !follows_stream)
        return (struct sm_output_class){SM_OUTPUT_AMBIGUOUS, .description = "white space",
                                        .has_no_records = true};
    if (start == content.size || profile->stated_format)
        return text_stream;
    if (profile->are_outputs_splits && !profile->hooks->has_file_records) {
        const struct sm_header *input = sm_profile_find_header(profile, sm_window_bytes(content));
        const struct sm_format *format =
            input ? sm_formats_find_by_name(profile->formats, input->format) : nullptr;

        if (sm_format_is_container(format))
            return make_container(format);
        if (!profile->headers.count && !profile->hooks->has_record_path && profile->is_format_known)
            return text_stream;
    }
    if (content.data[start] == '<')
        return classify_xml(profile, content, start, follows_stream);
    if (!follows_stream && (content.data[start] == '[' || content.data[start] == '{'))
        return classify_json(profile, content, start);
    return text_stream;
}

static struct sm_output_class classify_utf16(struct sm_window content)
{
    unsigned encoding = sm_read_bom(content, &(size_t){});
    int first = sm_char_peek(encoding, content, sm_get_char_size(encoding));

    if (first == '[' || first == '{' || first == '<')
        return make_unmergeable("JSON or XML in UTF-16 (UTF-8 outputs are gathered)");
    return (struct sm_output_class){SM_OUTPUT_STREAM, .description = "UTF-16 text",
                                    .encoding = encoding};
}

static struct sm_output_class classify_stated(const struct sm_input_profile *profile,
                                              struct sm_window content)
{
    struct sm_output_class class = make_container(profile->stated_format);
    struct sm_xml_cursor cursor = {.window = content};
    struct sm_xml_tag root;

    if (profile->stated_hooks->has_xml_records)
        class.is_like_input =
            sm_xml_read_tag(&cursor, &root) == SM_DONE && is_input_root(profile, root.name);
    return class;
}

static struct sm_output_class classify_content(const struct sm_input_profile *profile,
                                               struct sm_window content, bool follows_stream)
{
    struct sm_probe probe = {.name = sm_bytes_of(""),
                             .head = sm_window_limit(content, SM_PROBE_SIZE)};
    struct sm_bytes head = sm_window_bytes(probe.head);
    const struct sm_format *plugin = get_plugin_container(profile);
    const struct sm_header *input_header =
        sm_profile_find_header(profile, sm_window_bytes(content));
    bool accepts_binary =
        profile->is_binary || profile->record_length || profile->are_outputs_splits;

    if (plugin && !follows_stream && has_container_header(profile, plugin, content))
        return make_container(plugin);
    (void)sm_formats_probe(profile->formats, &probe);

    const struct sm_builtin_hooks *hooks = sm_get_builtin_hooks(probe.format->name);
    if (hooks->is_binary_stream)
        return make_binary_stream(probe.format);
    if (sm_format_is_container(profile->stated_format) && sm_trim(head).size)
        return classify_stated(profile, content);
    if (sm_format_is_container(probe.format) &&
        (probe.format->opaque || memchr(head.data, 0, head.size)))
        return make_container(probe.format);
    if (input_header && !input_header->has_frame)
        return sm_is_binary(head) && !sm_is_table(input_header->format) &&
                       !sm_read_bom(content, &(size_t){})
                   ? make_binary_stream(nullptr)
                   : text_stream;
    if (hooks->has_binary_payloads)
        return make_binary_stream(nullptr);
    if (sm_has_binary_signature(profile, head))
        return make_unmergeable("a file of a binary format that cannot be appended to");
    if (sm_read_bom(content, &(size_t){}) & SM_UTF16 && !accepts_binary)
        return classify_utf16(content);
    /* Text may have binary garbage further on, as a log has after a crash. */
    if (follows_stream && !accepts_binary)
        head.size = MIN(head.size, FOLLOWING_HEAD_SIZE);
    if (!sm_is_binary(head))
        return classify_text(profile, content, follows_stream);
    if (accepts_binary)
        return make_binary_stream(nullptr);
    if (content.size % TAR_BLOCK_SIZE || !is_all_zero(sm_window_bytes(content)))
        return make_unmergeable("binary data of a format that is not known to concatenate");

    struct sm_output_class empty_tar =
        make_ambiguous(&sm_format_tar, "an empty tar archive", SM_KEEP_SEPARATE);
    empty_tar.has_no_records = empty_tar.is_binary = true;
    return empty_tar;
}

struct sm_output_class sm_classify_output(const struct sm_input_profile *profile,
                                          struct sm_window content, bool follows_stream)
{
    struct sm_output_class class = classify_content(profile, content, follows_stream);

    return content.last || class.kind == SM_OUTPUT_STREAM ? class : incomplete;
}

bool sm_is_stream_first_line(const struct sm_input_profile *profile, struct sm_bytes line)
{
    struct sm_window window = {line.data, line.size, true, 0};

    if (sm_format_is_container(profile->stated_format) || get_plugin_container(profile) ||
        !sm_trim(line).size)
        return false;
    for (size_t offset = 0; offset < line.size; offset++)
        if (!line.data[offset] || line.data[offset] == 1 ||
            is_control_byte((unsigned char)line.data[offset]))
            return false;
    if (!strchr("[{<", sm_trim(line).data[0]))
        return isascii(line.data[0]) && !sm_has_binary_signature(profile, line);
    /* A lone bracket or tag opens a document; a whole value and more text on one line does not. */
    size_t start = sm_skip_spaces(window, 0);
    size_t size = line.data[start] == '<' ? 0 : sm_json_measure_value(sm_bytes_from(line, start));
    return size && (sm_skip_spaces(window, start + size) < line.size ||
                    (line.data[start] == '{' && !has_records_at(profile)));
}
