#include "format/schema/preview.h"

#include <stdio.h>

enum { NUMBER_SIZE = 24 };

void sm_preview_free(struct sm_preview *preview)
{
    sm_string_pool_free(&preview->pool);
    free(preview->properties.items);
    free(preview->columns.items);
}

struct sm_bytes sm_preview_copy_text(struct sm_preview *preview, struct sm_bytes text)
{
    struct sm_error ignored;

    if (sm_string_pool_intern(&preview->pool, &text, &ignored) == 0)
        return text;
    preview->failed = true;
    return sm_bytes_of("");
}

void sm_preview_add_property(struct sm_preview *preview, const char *name, struct sm_bytes value)
{
    struct sm_preview_property property = {name, sm_preview_copy_text(preview, value)};
    struct sm_error ignored;

    preview->failed |= SM_PUSH(preview->properties, &ignored, property) < 0;
}

void sm_preview_add_number(struct sm_preview *preview, const char *name, uint64_t number)
{
    char text[NUMBER_SIZE];

    (void)snprintf(text, sizeof text, "%" PRIu64, number);
    sm_preview_add_property(preview, name, sm_bytes_of(text));
}

void sm_preview_add_column(struct sm_preview *preview, struct sm_bytes name, struct sm_bytes type)
{
    struct sm_preview_column column = {.name = sm_preview_copy_text(preview, name),
                                       .type = sm_preview_copy_text(preview, type)};
    struct sm_error ignored;

    preview->failed |= SM_PUSH(preview->columns, &ignored, column) < 0;
}

void sm_preview_widen(struct sm_preview *preview, size_t count)
{
    while (preview->columns.count < count && !preview->failed) {
        char name[NUMBER_SIZE];

        (void)snprintf(name, sizeof name, "%zu", preview->columns.count + 1);
        sm_preview_add_column(preview, sm_bytes_of(name), sm_bytes_of(""));
    }
}

/* Truncates at the start of a UTF-8 character, which has at most three continuation bytes. */
static struct sm_bytes copy_prefix(struct sm_preview *preview, struct sm_bytes value)
{
    size_t size = MIN(value.size, SM_PREVIEW_CELL_SIZE);

    while (size < value.size && size > SM_PREVIEW_CELL_SIZE - 3 &&
           (value.data[size] & 0xc0) == 0x80)
        size--;
    return sm_preview_copy_text(preview, (struct sm_bytes){value.data, size});
}

void sm_preview_set_cell(struct sm_preview *preview, size_t column_index, struct sm_bytes value)
{
    sm_preview_widen(preview, column_index + 1);
    if (!preview->failed && preview->record_count < SM_PREVIEW_ROWS)
        preview->columns.items[column_index].cells[preview->record_count] =
            copy_prefix(preview, value);
}

void sm_preview_set_record(struct sm_preview *preview, struct sm_bytes value)
{
    if (preview->record_count < SM_PREVIEW_ROWS)
        preview->records[preview->record_count] = copy_prefix(preview, value);
}
