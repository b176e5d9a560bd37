#include "base/key_name.h"
#include "cli/commands.h"
#include "common/message.h"
#include "common/terminal.h"

#include <stdio.h>
#include <unistd.h>

enum { NARROW_BAR_COLUMNS = 16, WIDE_BAR_COLUMNS = 32, WIDE_TERMINAL_COLUMNS = 110 };

struct table {
    struct sm_plan *plan;
    struct sm_plan_info info;
    struct styles styles;
    uint64_t smallest_size;
    uint64_t largest_size;
    int bar_columns;
};

static void measure_splits(struct table *table)
{
    table->smallest_size = table->info.stored_size;
    for (size_t position = 0; position < table->info.split_count; position++) {
        struct sm_split_info info = get_split(table->plan, position).info;

        table->smallest_size = MIN(table->smallest_size, info.stored_size);
        table->largest_size = MAX(table->largest_size, info.stored_size);
    }
}

static void print_bar(const struct table *table, uint64_t size)
{
    double fraction = (double)size / (double)MAX(table->largest_size, 1);
    int filled = MAX((int)(fraction * table->bar_columns + 0.5), size > 0);

    printf("%s%-*.*s%s", table->styles.bar, table->bar_columns, filled,
           "################################", table->styles.plain);
}

static void print_origin(const struct split *split)
{
    struct sm_piece_info first = get_piece_info(split, 0);

    printf("  %10s  ", SM_READABLE_SIZE(first.start));
    print_name(get_file_info(split->plan, first.file).path);
    if (split->info.piece_count > 1)
        printf(" and %zu more", split->info.piece_count - 1);
}

static bool has_assigned_directories(const struct table *table)
{
    return table->info.is_reordered && sm_plan_has_directories(table->plan) &&
           (!table->info.has_keys || sm_plan_has_two_levels(table->plan));
}

static void print_split(const struct table *table, struct split split)
{
    struct sm_split_info info = split.info;
    char name[SM_KEY_NAME_SIZE];

    printf("%0*zu  %10s  ", table->info.index_width, info.index,
           SM_READABLE_SIZE(info.stored_size));
    print_bar(table, info.stored_size);
    if (has_assigned_directories(table)) {
        printf("  ");
        print_name(sm_split_get_directory(split.plan, split.position));
    } else if (info.key.data) {
        printf("  ");
        print_name(sm_encode_key_name(name, info.key, info.index));
    }
    if (!table->info.is_reordered)
        print_origin(&split);
    putchar('\n');
}

static void print_table(struct sm_plan *plan)
{
    bool is_wide = terminal_get_column_count(STDOUT_FILENO) >= WIDE_TERMINAL_COLUMNS;
    struct table table = {.plan = plan,
                          .info = get_plan_info(plan),
                          .styles = get_output_styles(),
                          .bar_columns = is_wide ? WIDE_BAR_COLUMNS : NARROW_BAR_COLUMNS};

    measure_splits(&table);
    size_t count = table.info.split_count;

    const char *last_columns = has_assigned_directories(&table) ? "  DIRECTORY"
                               : table.info.has_keys            ? "  KEY"
                               : table.info.is_reordered        ? ""
                                                                : "       START  FILE";

    printf("%s%-*s  %10s  %*s%s%s\n", table.styles.strong, table.info.index_width, "SPLIT", "SIZE",
           table.bar_columns, "", last_columns, table.styles.plain);
    for (size_t split = 0; split < count; split++)
        print_split(&table, get_split(plan, split));
    printf("%s%zu split%s, %s", table.styles.strong, count, get_plural_suffix(count),
           SM_READABLE_SIZE(table.info.stored_size));
    if (count > 1)
        printf(": smallest %s, mean %s, largest %s", SM_READABLE_SIZE(table.smallest_size),
               SM_READABLE_SIZE(table.info.stored_size / count),
               SM_READABLE_SIZE(table.largest_size));
    printf("%s\n", table.styles.plain);
}

static int print_json(struct sm_plan *plan, struct sm_error *err)
{
    struct sm_plan_info info = get_plan_info(plan);

    for (size_t split = 0; split < info.split_count && !ferror(stdout); split++) {
        SM_AUTO_FREE char *line = sm_split_describe(plan, split, err);

        if (!line)
            return -1;
        printf("%.*s\n", (int)strcspn(line, "\n"), line);
    }
    return 0;
}

int plan_command(const struct arguments *args, struct sm_plan *plan, struct sm_error *err)
{
    if (args->values[OPTION_SAVE] && sm_plan_save(plan, args->values[OPTION_SAVE], err) < 0)
        return -1;
    if (args->values[OPTION_JSON])
        return print_json(plan, err);
    if (!isatty(STDOUT_FILENO))
        return send_split(&(struct split){.plan = plan}, SM_ALL, SM_VIEW_MANIFEST,
                          &(struct sm_sink){.fd = STDOUT_FILENO}, err);
    print_table(plan);
    return 0;
}
