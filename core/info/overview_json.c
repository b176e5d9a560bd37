/* Renders an overview as one line of JSON. */
#include "base/json_writer.h"
#include "info/head_reader.h"
#include "info/overview.h"

#include <unistr.h>

static const char *const accuracy_names[] = {[SM_EXACT] = "exact",
                                             [SM_ESTIMATED] = "estimate",
                                             [SM_LOWER_BOUND] = "lower_bound",
                                             [SM_UNKNOWN] = "unknown"};

/* Writes `text` as a string, with U+FFFD for each byte that is not UTF-8; or null if it has no
 * data. */
static void write_text(struct sm_buffer *out, struct sm_bytes text)
{
    SM_AUTO_FREE struct sm_buffer valid = {};

    if (!text.data) {
        sm_buffer_printf(out, "null");
        return;
    }
    const char *end = text.data + text.size;
    for (const char *at = text.data, *invalid; at < end; at = invalid ? invalid + 1 : end) {
        invalid = (const char *)u8_check((const uint8_t *)at, (size_t)(end - at));
        sm_buffer_add(&valid, at, (size_t)((invalid ? invalid : end) - at));
        sm_buffer_printf(&valid, "%s", invalid ? "\xef\xbf\xbd" : "");
    }
    sm_json_write_string(out, valid.size ? sm_buffer_get_bytes(&valid) : sm_bytes_of(""));
    out->failed |= valid.failed;
}

/* `text` may be null. */
static void write_member(struct sm_buffer *out, const char *name, const char *text)
{
    sm_buffer_printf(out, "\"%s\":", name);
    write_text(out, text ? sm_bytes_of(text) : (struct sm_bytes){});
    sm_buffer_printf(out, ",");
}

static void write_quantity(struct sm_buffer *out, const char *name, struct sm_quantity quantity)
{
    if (quantity.accuracy == SM_UNKNOWN)
        sm_buffer_printf(out, "\"%s\":null,", name);
    else
        sm_buffer_printf(out, "\"%s\":%" PRIu64 ",", name, quantity.value);
    sm_buffer_printf(out, "\"%s_accuracy\":\"%s\",", name, accuracy_names[quantity.accuracy]);
}

static void write_rows(struct sm_buffer *out, const struct sm_preview *preview)
{
    for (size_t row = 0; row < sm_preview_get_row_count(preview); row++) {
        sm_buffer_printf(out, "%s", row ? "," : "");
        if (!preview->columns.count) {
            write_text(out, preview->records[row]);
            continue;
        }
        for (size_t i = 0; i < sm_preview_get_cell_count(preview); i++) {
            sm_buffer_printf(out, "%s", i ? "," : "[");
            write_text(out, preview->columns.items[i].cells[row]);
        }
        sm_buffer_printf(out, "]");
    }
}

static void write_preview(struct sm_buffer *out, const struct sm_preview *preview)
{
    sm_buffer_printf(out, "\"properties\":{");
    for (size_t i = 0; i < preview->properties.count; i++) {
        sm_buffer_printf(out, "%s\"%s\":", i ? "," : "", preview->properties.items[i].name);
        write_text(out, preview->properties.items[i].value);
    }
    sm_buffer_printf(out, "},\"columns\":[");
    for (size_t i = 0; i < preview->columns.count; i++) {
        const struct sm_preview_column *column = &preview->columns.items[i];

        sm_buffer_printf(out, "%s{\"name\":", i ? "," : "");
        write_text(out, column->name);
        sm_buffer_printf(out, ",\"type\":");
        write_text(out, column->type.size ? column->type : (struct sm_bytes){});
        sm_buffer_printf(out, "}");
    }
    sm_buffer_printf(out, "],\"first_records\":[");
    write_rows(out, preview);
    sm_buffer_printf(out, "],");
}

static void write_group(struct sm_buffer *out, const struct sm_info_group *group)
{
    const struct sm_file *file = group->files[0];

    sm_buffer_printf(out, "{");
    write_member(out, "format", sm_info_group_get_format_name(group));
    write_member(out, "codec", group->codec ? group->codec->name : nullptr);
    write_quantity(out, "stored_bytes", group->stored_size);
    write_quantity(out, "decoded_bytes", group->decoded_size);
    write_quantity(out, "records", group->record_count);
    write_member(out, "unsplittable_reason",
                 file->layout.whole ? sm_file_get_unsplittable_reason(file) : nullptr);
    write_member(out, "error", group->error ? group->error->message : nullptr);
    write_preview(out, &group->preview);
    sm_buffer_printf(out, "\"opened_files\":%zu,\"files\":[", group->file_count);
    for (size_t i = 0; i < group->paths.count; i++) {
        sm_buffer_printf(out, "%s{", i ? "," : "");
        sm_json_write_member(out, "path", sm_bytes_of(group->paths.items[i]));
        sm_buffer_printf(out, "}");
    }
    sm_buffer_printf(out, "]}");
}

void sm_overview_render_json(const struct sm_overview *overview, struct sm_buffer *out)
{
    sm_buffer_printf(out, "{\"groups\":[");
    for (size_t i = 0; i < overview->examined_count; i++) {
        sm_buffer_printf(out, "%s", i ? "," : "");
        write_group(out, &overview->groups.list.items[i]);
    }
    sm_buffer_printf(out, "]}\n");
}
