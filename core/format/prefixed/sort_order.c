#include "format/prefixed/sort_order.h"

#include "format/common/string_util.h"
#include "format/prefixed/sam_header.h"

/* Returns the fields of the @HD line, without "@HD\t" and the terminator; null data if none. */
static struct sm_bytes find_hd_fields(struct sm_bytes text)
{
    sm_take_prefix(&text, "\xef\xbb\xbf");
    while (text.size) {
        struct sm_bytes line = sm_take_until(&text, '\n');

        if (sm_take_prefix(&line, "@HD\t"))
            return sm_take_until(&line, '\r');
    }
    return (struct sm_bytes){};
}

static enum sm_sort_order parse_sort_order(struct sm_bytes field)
{
    static const char *const fields[] = {[SM_ORDER_UNSORTED] = "SO:unsorted",
                                         [SM_ORDER_QUERYNAME] = "SO:queryname",
                                         [SM_ORDER_COORDINATE] = "SO:coordinate"};

    for (enum sm_sort_order order = SM_ORDER_UNSORTED; order < SM_COUNT(fields); order++)
        if (sm_equals(sm_trim(field), fields[order]))
            return order;
    return SM_ORDER_UNKNOWN;
}

enum sm_sort_order sm_get_sort_order(struct sm_bytes header)
{
    SM_CLEANUP(sm_sam_header_free) struct sm_sam_header parts = sm_sam_header_parse(header);
    enum sm_sort_order order = SM_ORDER_UNKNOWN;

    for (struct sm_bytes fields = find_hd_fields(parts.text); fields.size && !order;)
        order = parse_sort_order(sm_take_until(&fields, '\t'));
    return order;
}

static bool is_secondary_order(struct sm_bytes field)
{
    return sm_starts_with_any(field, "SS:|GO:reference");
}

bool sm_declares_order(struct sm_bytes text)
{
    for (struct sm_bytes fields = find_hd_fields(text); fields.size;) {
        struct sm_bytes field = sm_take_until(&fields, '\t');

        if (parse_sort_order(field) > SM_ORDER_UNSORTED || is_secondary_order(field))
            return true;
    }
    return false;
}

static void write_unsorted_text(struct sm_bytes text, bool keeps_name_groups, struct sm_buffer *out)
{
    struct sm_bytes fields = find_hd_fields(text);

    if (!fields.size) {
        sm_buffer_add(out, text.data, text.size);
        return;
    }

    size_t fields_offset = (size_t)(fields.data - text.data);
    struct sm_bytes suffix = sm_bytes_from(text, fields_offset + fields.size);
    sm_buffer_add(out, text.data, fields_offset - strlen("\t"));
    while (fields.size) {
        struct sm_bytes field = sm_take_until(&fields, '\t');

        if (parse_sort_order(field) > SM_ORDER_UNSORTED)
            field = sm_bytes_of("SO:unsorted");
        if (is_secondary_order(field) || (!keeps_name_groups && sm_has_prefix(field, "GO:query")))
            continue;
        sm_buffer_add(out, "\t", 1);
        sm_buffer_add(out, field.data, field.size);
    }
    sm_buffer_add(out, suffix.data, suffix.size);
}

void sm_write_unsorted_header(struct sm_bytes header, bool keeps_name_groups, struct sm_buffer *out)
{
    SM_CLEANUP(sm_sam_header_free) struct sm_sam_header parts = sm_sam_header_parse(header);
    SM_AUTO_FREE struct sm_buffer text = {};

    write_unsorted_text(parts.text, keeps_name_groups, &text);
    sm_sam_header_replace_text(header, sm_buffer_get_bytes(&text), out);
    out->failed |= text.failed || parts.decoded.failed;
}
