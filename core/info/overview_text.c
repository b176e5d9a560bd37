/* Renders an overview as text: for each group a title, labelled facts and the first records. */
#include "info/head_reader.h"
#include "info/overview.h"
#include "info/screen.h"

#include <ctype.h>
#include <stdio.h>

enum { INDENT = 2, VALUE_COLUMN = 11, MIN_WIDTH = 24, MAX_LISTED_COLUMNS = 100, COUNT_SIZE = 40 };

static const char *const accuracy_prefixes[] = {
    [SM_EXACT] = "", [SM_ESTIMATED] = "~", [SM_LOWER_BOUND] = "at least ", [SM_UNKNOWN] = "?"};

#define FORMAT_COUNT(...) format_count((char[COUNT_SIZE]){}, (struct sm_quantity){__VA_ARGS__})

/* Groups the digits by thousands. An estimate has three significant digits. */
static const char *format_count(char text[COUNT_SIZE], struct sm_quantity count)
{
    char digits[COUNT_SIZE];
    uint64_t unit = 1;

    while (count.accuracy == SM_ESTIMATED && count.value / unit >= 1000)
        unit *= 10;
    int size = snprintf(digits, sizeof digits, "%" PRIu64, (count.value + unit / 2) / unit * unit);
    char *end = stpcpy(text, accuracy_prefixes[count.accuracy]);

    for (int i = 0; i < size; i++) {
        if (i && (size - i) % 3 == 0)
            *end++ = ',';
        *end++ = digits[i];
    }
    *end = '\0';
    return text;
}

static const char *get_plural_suffix(uint64_t count)
{
    return count == 1 ? "" : "s";
}

static void write_label(struct sm_screen *screen, const char *label)
{
    screen->column = INDENT;
    sm_screen_printf(screen, SM_DIM, "%s", label);
    screen->column = VALUE_COLUMN;
}

static bool is_word_byte(char byte)
{
    return isalnum((unsigned char)byte) || byte & 0x80;
}

/* Returns the component of `path` at `depth`, or the last one if `depth` is SIZE_MAX. */
static struct sm_bytes get_component(const char *path, size_t depth)
{
    for (const char *slash; depth && (slash = strchr(path, '/')); depth--)
        path = slash + 1;
    return (struct sm_bytes){path, strcspn(path, "/")};
}

/* Appends a pattern for the component at `depth` of the paths of `group`. If they differ there, it
 * is their common start and end, in whole words, with an asterisk between. */
static void append_component_pattern(const struct sm_info_group *group, size_t depth,
                                     struct sm_buffer *out)
{
    struct sm_bytes first = get_component(group->paths.items[0], depth);
    size_t prefix_size = first.size;
    size_t suffix_size = first.size;
    size_t min_size = first.size;
    bool are_equal = true;

    for (size_t i = 1; i < group->paths.count; i++) {
        struct sm_bytes name = get_component(group->paths.items[i], depth);
        size_t size = 0;

        are_equal &= sm_bytes_equal(name, first);
        min_size = MIN(min_size, name.size);
        while (size < prefix_size && name.data[size] == first.data[size])
            size++;
        prefix_size = size;
        for (size = 0; size < MIN(suffix_size, name.size) &&
                       name.data[name.size - size - 1] == first.data[first.size - size - 1];)
            size++;
        suffix_size = size;
    }
    while (prefix_size && is_word_byte(first.data[prefix_size - 1]) &&
           is_word_byte(first.data[prefix_size]))
        prefix_size--;
    suffix_size = MIN(suffix_size, min_size - prefix_size);
    while (suffix_size && is_word_byte(first.data[first.size - suffix_size]))
        suffix_size--;
    sm_buffer_printf(out, "%.*s%s%.*s", (int)prefix_size, first.data, are_equal ? "" : "*",
                     (int)suffix_size, first.data + first.size - suffix_size);
}

/* Appends a glob that matches the paths of `group`. Two asterisks stand for the directories that
 * only the deeper paths have. */
static void append_pattern(const struct sm_info_group *group, struct sm_buffer *out)
{
    size_t min_depth = SIZE_MAX;
    size_t max_depth = 0;

    for (size_t i = 0; i < group->paths.count; i++) {
        size_t depth = 0;

        for (const char *at = group->paths.items[i]; *at; at++)
            depth += *at == '/';
        min_depth = MIN(min_depth, depth);
        max_depth = MAX(max_depth, depth);
    }
    for (size_t depth = 0; depth < min_depth; depth++) {
        append_component_pattern(group, depth, out);
        sm_buffer_printf(out, "/");
    }
    if (max_depth > min_depth)
        sm_buffer_printf(out, "**/");
    append_component_pattern(group, SIZE_MAX, out);
}

static void write_title(struct sm_screen *screen, const struct sm_info_group *group)
{
    SM_AUTO_FREE struct sm_buffer title = {};

    if (group->paths.count > 1)
        append_pattern(group, &title);
    else
        sm_buffer_printf(&title, "%s", group->paths.items[0]);
    sm_screen_write_path(screen, SM_BOLD, sm_buffer_get_bytes(&title), 0);
    sm_screen_end_line(screen);
    screen->out->failed |= title.failed;
    if (group->paths.count == 1)
        return;
    write_label(screen, "files");
    sm_screen_printf(screen, SM_PLAIN, "%s", FORMAT_COUNT(.value = group->paths.count));
    sm_screen_printf(screen, SM_DIM, ", such as ");
    sm_screen_write_path(screen, SM_PLAIN, sm_bytes_of(group->previewed_file->source.path), 0);
    sm_screen_end_line(screen);
}

static void write_size(struct sm_screen *screen, struct sm_quantity size)
{
    sm_screen_printf(screen, SM_PLAIN, "%s%s", accuracy_prefixes[size.accuracy],
                     SM_READABLE_SIZE(size.value));
}

static void write_format_and_size(struct sm_screen *screen, const struct sm_info_group *group)
{
    write_label(screen, "format");
    sm_screen_printf(screen, SM_PLAIN, "%s%s%s", sm_info_group_get_format_name(group),
                     group->codec ? " in " : "", group->codec ? group->codec->name : "");
    sm_screen_end_line(screen);
    write_label(screen, "size");
    write_size(screen, group->stored_size);
    if (group->codec && group->decoded_size.accuracy != SM_UNKNOWN) {
        sm_screen_printf(screen, SM_PLAIN, " stored, ");
        write_size(screen, group->decoded_size);
        sm_screen_printf(screen, SM_PLAIN, " decoded");
    }
    sm_screen_end_line(screen);
}

static void write_record_count(struct sm_screen *screen, const struct sm_info_group *group)
{
    struct sm_quantity count = group->record_count;
    char text[512];

    write_label(screen, "records");
    if (sm_file_is_one_record(group->files[0]) && !group->files[0]->is_empty) {
        (void)snprintf(text, sizeof text, "%s one record, as %s",
                       group->paths.count > 1 ? "each file is" : "the file is",
                       sm_file_get_unsplittable_reason(group->files[0]));
        sm_screen_write_paragraph(screen, SM_PLAIN, text);
        return;
    }
    if (count.accuracy == SM_UNKNOWN)
        sm_screen_write_paragraph(screen, SM_PLAIN, "too long to sample; --count reads them all");
    else
        sm_screen_write_paragraph(screen, SM_BOLD, FORMAT_COUNT(count.value, count.accuracy));
}

static void write_properties(struct sm_screen *screen, const struct sm_info_group *group)
{
    const struct sm_preview *preview = &group->preview;
    struct sm_grid_item items[MAX_LISTED_COLUMNS];
    size_t count = MIN(preview->properties.count, SM_COUNT(items));

    for (size_t i = 0; i < count; i++) {
        struct sm_bytes value = preview->properties.items[i].value;

        items[i] = (struct sm_grid_item){sm_bytes_of(preview->properties.items[i].name),
                                         sm_equals(value, " ") ? sm_bytes_of("space") : value};
    }
    if (!count)
        return;
    write_label(screen,
                strcmp(sm_info_group_get_format_name(group), "csv") ? "details" : "dialect");
    sm_screen_write_grid(screen, items, count, SM_DIM, SM_PLAIN);
}

/* Writes nothing if the table below says the same. */
static void write_columns(struct sm_screen *screen, const struct sm_preview *preview)
{
    struct sm_grid_item items[MAX_LISTED_COLUMNS];
    size_t count = MIN(preview->columns.count, SM_COUNT(items));
    bool has_types = false;

    for (size_t i = 0; i < count; i++) {
        items[i] =
            (struct sm_grid_item){preview->columns.items[i].name, preview->columns.items[i].type};
        has_types |= items[i].value.size > 0;
    }
    screen->column = INDENT;
    if (!count || (!has_types && preview->record_count && sm_screen_fits_table(screen, preview)))
        return;
    write_label(screen, "columns");
    sm_screen_write_grid(screen, items, count, SM_HEADING, SM_DIM);
    if (count == preview->columns.count)
        return;
    screen->column = VALUE_COLUMN;
    sm_screen_printf(screen, SM_DIM, "(%s more, which --json lists)",
                     FORMAT_COUNT(.value = preview->columns.count - count));
    sm_screen_end_line(screen);
}

static void write_group(struct sm_screen *screen, const struct sm_info_group *group)
{
    write_title(screen, group);
    write_format_and_size(screen, group);
    if (group->error) {
        write_label(screen, "error");
        sm_screen_write_paragraph(screen, SM_ERROR, group->error->message);
    } else {
        write_record_count(screen, group);
    }
    write_properties(screen, group);
    write_columns(screen, &group->preview);
    if (!group->preview.record_count)
        return;
    sm_screen_end_line(screen);
    screen->column = INDENT;
    sm_screen_write_records(screen, &group->preview);
}

/* Sums up the groups from `first` on. The record count is left out unless each group has one. */
static void write_total(struct sm_screen *screen, const struct sm_overview *overview, size_t first,
                        const char *adjective)
{
    size_t group_count = overview->groups.list.count;
    struct sm_quantity record_count = {
        .accuracy = overview->examined_count < group_count ? SM_UNKNOWN : SM_EXACT};
    uint64_t stored_size = 0;
    size_t file_count = 0;

    for (size_t i = first; i < group_count; i++) {
        const struct sm_info_group *group = &overview->groups.list.items[i];

        sm_quantity_add(&record_count, group->record_count);
        stored_size += group->stored_size.value;
        file_count += group->paths.count;
    }
    sm_screen_printf(screen, SM_BOLD, "%s %sgroup%s: %s file%s, %s",
                     FORMAT_COUNT(.value = group_count - first), adjective,
                     get_plural_suffix(group_count - first), FORMAT_COUNT(.value = file_count),
                     get_plural_suffix(file_count), SM_READABLE_SIZE(stored_size));
    if (record_count.accuracy != SM_UNKNOWN)
        sm_screen_printf(screen, SM_BOLD, ", %s record%s",
                         FORMAT_COUNT(record_count.value, record_count.accuracy),
                         get_plural_suffix(record_count.value));
    if (first)
        sm_screen_printf(screen, SM_DIM, " (see --json)");
    sm_screen_end_line(screen);
}

static void write_sampling_note(struct sm_screen *screen, const struct sm_dataset *dataset)
{
    char text[256];

    (void)snprintf(text, sizeof text,
                   "Read %s of %s files, and grouped the rest by name and size (--count reads all)",
                   FORMAT_COUNT(.value = dataset->files.count),
                   FORMAT_COUNT(.value = dataset->files.count + dataset->represented.count));
    sm_screen_write_paragraph(screen, SM_DIM, text);
}

void sm_overview_render_text(const struct sm_overview *overview, size_t width, bool has_color,
                             struct sm_buffer *out)
{
    struct sm_screen screen = {.out = out, .width = MAX(width, MIN_WIDTH), .has_color = has_color};
    size_t group_count = overview->groups.list.count;
    const struct sm_dataset *dataset = overview->dataset;
    size_t hidden_count = dataset->hidden_count;

    for (size_t i = 0; i < MIN(group_count, SM_MAX_SHOWN_GROUPS); i++) {
        write_group(&screen, &overview->groups.list.items[i]);
        if (group_count > 1 || hidden_count || dataset->represented.count)
            sm_screen_end_line(&screen);
    }
    if (group_count > SM_MAX_SHOWN_GROUPS)
        write_total(&screen, overview, SM_MAX_SHOWN_GROUPS, "smaller ");
    if (group_count != 1)
        write_total(&screen, overview, 0, "");
    if (dataset->represented.count)
        write_sampling_note(&screen, dataset);
    if (!hidden_count)
        return;
    sm_screen_printf(&screen, SM_DIM, "Skipped %zu name%s starting with _ or . (see --hidden)",
                     hidden_count, get_plural_suffix(hidden_count));
    sm_screen_end_line(&screen);
}
