#include "cli/help.h"

#include "base/buffer.h"

#include <stdio.h>

enum { HELP_COLUMN = 30, LINE_COLUMNS = 80 };

const struct example examples[] = {
    {INFO, "splitmount info dump/", "see what is in the data"},
    {MOUNT, "splitmount logs/ mnt", "mount; splits are mnt/parts/*"},
    {MOUNT, "splitmount -n 64 big.csv.gz mnt", "64 CSV files, each with the header"},
    {UNMOUNT, "splitmount unmount mnt", "remove the mount"},
    {PLAN, "splitmount plan -s 128M logs/", "see the splits"},
    {PLAN, "splitmount plan logs/ --save job.plan", "pin them for a cluster"},
    {CAT, "splitmount cat --only 3 logs/", "print one split"},
    {RUN, "splitmount run logs/ -- wc -l", "pipe each split to a command"},
    {RUN, "splitmount run big.csv -- tail -n1 {}", "or give it a real file"},
    {RUN, "splitmount run logs/ --output out -- sort", "write out/part-00000 and so on"},
    {RUN, "splitmount run --key id -n 8 a.csv -- cmd", "each id's rows go to one command"},
    {SPLIT, "splitmount split -l 1M big.csv.gz out", "write files of a million rows"},
    {SPLIT, "splitmount split --shuffle -n 8 data/ out", "or shuffled shards"},
    {INDEX, "splitmount index logs/", "check, count and index ahead"},
    {CACHE, "splitmount cache --clear", "remove indexes and scratch copies"},
    {COMMAND_COUNT, nullptr, nullptr},
};

/* These are listed first, in this order, and not again under their own groups. */
static const char *const common_options[] = {"splits", "split-size", "records", "key",    "shuffle",
                                             "jobs",   "output",     "name",    "resume", "paired",
                                             "header", "only",       "quiet"};

static bool is_common(size_t option)
{
    for (size_t number = 0; number < SM_COUNT(common_options); number++)
        if (strcmp(get_option(option)->name, common_options[number]) == 0)
            return true;
    return false;
}

static bool is_same_group(size_t option, size_t other)
{
    return strcmp(get_option(option)->group, get_option(other)->group) == 0;
}

static bool is_first_of_group(size_t option)
{
    size_t first = 0;

    while (!is_same_group(first, option))
        first++;
    return first == option;
}

static bool is_listed(size_t option, enum command command)
{
    return command == COMMAND_COUNT || is_option_applicable(option, command);
}

void for_each_option(enum command command,
                     void (*print)(const struct sm_option *row, bool is_group_start))
{
    size_t count = get_option_count();
    size_t printed_count = 0; /* in the current group */

    for (size_t number = 0; number < SM_COUNT(common_options); number++) {
        size_t option = find_option(common_options[number]);
        struct sm_option row = *get_option(option);

        row.group = "Common options";
        if (is_listed(option, command))
            print(&row, printed_count++ == 0);
    }
    for (size_t offset = 0; offset < count; offset++) {
        /* The library's options come first, since they control splitting and are used most. */
        size_t first = (OWN_OPTION_COUNT + offset) % count;

        if (!is_first_of_group(first))
            continue;
        printed_count = 0;
        for (size_t option = first; option < count; option++)
            if (is_same_group(first, option) && is_listed(option, command) && !is_common(option))
                print(get_option(option), printed_count++ == 0);
    }
}

/* Continues a description from `column`, and returns the column reached. */
static int print_wrapped(const char *text, int column)
{
    for (int size = 0; *text; text += size + (text[size] == ' ')) {
        size = (int)strcspn(text, " ");
        if (column >= HELP_COLUMN && column + 1 + size >= LINE_COLUMNS) {
            putchar('\n');
            column = 0;
        }
        column +=
            printf("%*s%.*s", column < HELP_COLUMN ? HELP_COLUMN - column : 1, "", size, text);
    }
    return column;
}

static void print_option(const struct sm_option *row, bool is_group_start)
{
    if (is_group_start)
        printf("\n%s:\n", row->group);
    int column = row->letter ? printf("  -%c, ", row->letter) : printf("      ");

    column += printf("--%s", row->name);
    if (row->argument)
        column += printf(" %s", row->argument);
    if (column >= HELP_COLUMN - 1) {
        putchar('\n');
        column = 0;
    }
    print_wrapped(row->help, column);
    if (row->choices) {
        putchar('\n');
        print_wrapped(row->choices, print_wrapped("one of:", 0));
    }
    putchar('\n');
}

void print_help(enum command command)
{
    bool is_for_all = command == COMMAND_COUNT;

    puts("Examples:");
    for (const struct example *example = examples; example->line; example++)
        if (is_for_all || example->command == command)
            printf("  %-42s %s\n", example->line, example->purpose);
    puts("\nUsage:");
    for (enum command each = 0; each < COMMAND_COUNT; each++)
        if (is_for_all || each == command)
            printf("  splitmount %s [OPTION]...%s%s\n      %s\n", command_rows[each].name,
                   *command_rows[each].operands ? " " : "", command_rows[each].operands,
                   command_rows[each].help);
    if (command != UNMOUNT && command != CACHE)
        puts("\nAn INPUT is a directory, a file, a glob or a pipe (- is standard input),\n"
             "compressed or not. Splits hold whole records, and each has the header. Sizes\n"
             "take K, M, G or T (powers of 1024).");
    if (is_for_all || command == RUN)
        puts("\nrun sends a split to COMMAND's standard input, unless an ARG names it: {} is its\n"
             "file, {R1} and {R2} its mates, and {dir} its directory. {#} is its index, {##}\n"
             "the same padded, {#name} its source's name and {#key} its key. {#slot} is the\n"
             "worker's number, from 0. Files made under the prefix {#out} appear in --output.\n"
             "What the commands print is joined into one valid file, with one header.");
    for_each_option(command, print_option);
    puts("\nExit status: 0 for success, 1 for failure, 2 for misuse. More: man splitmount");
}
