/* w3c and zeek: logs of one record a line, under # directives of which some declare the fields.
 *
 * A server that restarts writes its directives again. Every split repeats the first ones, so a
 * later declaration that differs from them is an error. */
#include "format/common/lines.h"
#include "format/common/string_util.h"

struct log_dialect {
    const char *fields_prefix;
    const char *types_prefix;   /* of a line below it that also describes the columns; or null */
    const char *first_prefixes; /* of a file's first line, separated by '|' */
};

static const struct log_dialect w3c = {
    .fields_prefix = "#Fields:",
    .first_prefixes = "#Software:|#Version:|#Date:|#Start-Date:|#Remark:|#Log-|#Fields:",
};

static const struct log_dialect zeek = {
    .fields_prefix = "#fields",
    .types_prefix = "#types",
    .first_prefixes = "#separator |#fields\t",
};

enum { FIELDS_DIGEST = 1 }; /* in layout.state; 0 if the header declares no fields */

static enum sm_verdict recognise_log(struct sm_parser *parser, struct sm_window head,
                                     enum sm_clue phase, bool *matches)
{
    const struct log_dialect *dialect = parser->format->variant;
    struct sm_bytes rest = sm_probe_bytes(head);

    sm_take_prefix(&rest, "\xef\xbb\xbf");
    if (phase != SM_BY_SIGNATURE || !sm_starts_with_any(rest, dialect->first_prefixes))
        return SM_DONE;
    while (!*matches && sm_has_prefix(rest, "#"))
        *matches = sm_has_prefix(sm_take_line(&rest), dialect->fields_prefix);
    return SM_DONE;
}

/* Only the declarations must agree for two files to share a split: their dates never do. */
static enum sm_verdict read_log_header(struct sm_parser *parser, struct sm_window window)
{
    const struct log_dialect *dialect = parser->format->variant;
    struct sm_layout *layout = parser->layout;
    enum sm_verdict status = sm_lines_read_prefixed_header(parser, window, "#");
    struct sm_line line;

    for (size_t offset = layout->bom_size; status == SM_DONE && offset < layout->header_size;
         offset = line.next) {
        sm_line_find(sm_get_line_style(layout), window, offset, &line);

        struct sm_bytes text = sm_slice(window, offset, line.end);
        if (sm_has_prefix(text, dialect->fields_prefix)) {
            layout->state[FIELDS_DIGEST] = sm_hash_line(text);
            layout->title_size = offset;
            layout->columns_size = text.size;
        } else if (layout->state[FIELDS_DIGEST] && dialect->types_prefix &&
                   sm_has_prefix(text, dialect->types_prefix)) {
            layout->columns_size = line.end - layout->title_size;
        }
    }
    return status;
}

static enum sm_verdict read_log_line(struct sm_parser *parser, struct sm_window window,
                                     size_t *used)
{
    uint64_t expected_digest = parser->layout->state[FIELDS_DIGEST];
    const struct log_dialect *dialect = parser->format->variant;
    enum sm_verdict status = sm_lines_next(parser, window, used);

    if (status == SM_DONE && window.data[0] == '#' && expected_digest &&
        sm_has_prefix(sm_slice(window, 0, *used), dialect->fields_prefix) &&
        sm_hash_line(sm_slice(window, 0, *used)) != expected_digest)
        return sm_reject(parser, 0,
                         "this %s line differs from the header's, which every split repeats; "
                         "--format whole keeps each file in one split, and --format text "
                         "splits by line with no header",
                         dialect->fields_prefix);
    return status;
}

static size_t skip_log_lines(struct sm_parser *parser, struct sm_window window,
                             uint64_t max_records)
{
    size_t directive =
        sm_find_prefixed_line(sm_get_line_style(parser->layout), window, 0, sm_bytes_of("#"));

    return sm_lines_skip(parser, sm_window_limit(window, directive), max_records);
}

static bool is_w3c_provenance(struct sm_bytes line)
{
    return sm_starts_with_any(line, "#Software:|#Date:|#Start-Date:|#End-Date:|#Remark:");
}

static bool is_zeek_provenance(struct sm_bytes line)
{
    return sm_starts_with_any(line, "#open|#close");
}

#define DIRECTIVE_LOG                                                                              \
    .since_rules = 3, .is_log = true, .checked = true, .recognise = recognise_log,                 \
    .header = read_log_header, .sync = sm_lines_sync, .next = read_log_line,                       \
    .skip = skip_log_lines

const struct sm_format sm_format_w3c = {
    .name = "w3c",
    .variant = &w3c,
    .is_provenance = is_w3c_provenance,
    DIRECTIVE_LOG,
};

const struct sm_format sm_format_zeek = {
    .name = "zeek",
    .variant = &zeek,
    .is_provenance = is_zeek_provenance,
    DIRECTIVE_LOG,
};
