#include "cli/commands.h"
#include "common/message.h"
#include "splitmount_info.h"

#include <stdio.h>
#include <time.h>
#include <unistd.h>

enum { AGE_SIZE = 32 };

struct listing {
    bool is_table;
    struct styles styles;
    size_t count;
    uint64_t size;
    size_t in_use_count;
};

static int64_t get_age_seconds(const struct sm_cache_entry *entry)
{
    int64_t age = time(nullptr) - entry->mtime_ns / 1'000'000'000;

    return MAX(age, 0);
}

static const char *format_age(char text[AGE_SIZE], int64_t seconds)
{
    static const struct {
        int64_t seconds;
        const char *name;
    } units[] = {{86400, "days"}, {3600, "h"}, {60, "min"}, {1, "s"}};
    size_t unit = 0;

    while (unit + 1 < SM_COUNT(units) && seconds < 2 * units[unit].seconds)
        unit++;
    (void)snprintf(text, AGE_SIZE, "%" PRId64 " %s", seconds / units[unit].seconds,
                   units[unit].name);
    return text;
}

static void print_table_row(const struct listing *listing, const struct sm_cache_entry *entry)
{
    if (!listing->count)
        printf("%s%-17s  %10s  %9s  SOURCE%s\n", listing->styles.strong, "KIND", "SIZE", "AGE",
               listing->styles.plain);
    printf("%-17s  %10s  %9s  ", entry->kind, SM_READABLE_SIZE(entry->size),
           format_age((char[AGE_SIZE]){}, get_age_seconds(entry)));
    print_name(entry->source ? entry->source : "(unknown)");
    if (entry->source_count > 1)
        printf(" and %zu more", entry->source_count - 1);
    printf("%s\n", entry->is_in_use ? " (in use)" : "");
}

static void print_tsv_row(const struct sm_cache_entry *entry)
{
    printf("%s\t%" PRIu64 "\t%" PRId64 "\t", entry->kind, entry->size, get_age_seconds(entry));
    print_name(entry->source ? entry->source : "");
    printf("\t%zu\t", entry->source_count);
    print_name(entry->path);
    putchar('\n');
}

static void print_entry(void *context, const struct sm_cache_entry *entry)
{
    struct listing *listing = context;

    if (listing->is_table)
        print_table_row(listing, entry);
    else
        print_tsv_row(entry);
    listing->count++;
    listing->size += entry->size;
}

static void count_removed_entry(void *context, const struct sm_cache_entry *entry)
{
    struct listing *listing = context;

    listing->in_use_count += entry->is_in_use;
    listing->count += !entry->is_in_use;
    listing->size += entry->is_in_use ? 0 : entry->size;
}

static int clear_cache(const struct arguments *args, struct sm_error *err)
{
    struct listing listing = {};

    if (sm_cache_visit(args->options, true, count_removed_entry, &listing, err) < 0)
        return -1;
    if (args->values[OPTION_QUIET])
        return 0;
    print_message("removed %zu entr%s, %s", listing.count, listing.count == 1 ? "y" : "ies",
                  SM_READABLE_SIZE(listing.size));
    if (listing.in_use_count)
        print_message("kept %zu that a running job or mount is using", listing.in_use_count);
    return 0;
}

int cache_command(const struct arguments *args, struct sm_error *err)
{
    struct listing listing = {.is_table = isatty(STDOUT_FILENO), .styles = get_output_styles()};

    if (args->values[OPTION_CLEAR])
        return clear_cache(args, err);
    if (!listing.is_table)
        puts("kind\tbytes\tage_seconds\tsource\tsource_count\tpath");
    if (sm_cache_visit(args->options, false, print_entry, &listing, err) < 0)
        return -1;
    if (listing.is_table)
        printf("%s%zu entr%s, %s%s\n", listing.styles.strong, listing.count,
               listing.count == 1 ? "y" : "ies", SM_READABLE_SIZE(listing.size),
               listing.styles.plain);
    return 0;
}
