#include "base/buffer.h"
#include "cli/commands.h"
#include "common/progress.h"

#include <stdio.h>
#include <unistd.h>

static void print_tsv(const struct sm_plan *plan, const struct sm_counts *counts, size_t file_count)
{
    puts("path\tformat\tcodec\tstored_bytes\tdecoded_bytes\trecords");
    for (size_t file = 0; file < file_count; file++) {
        struct sm_file_info info = get_file_info(plan, file);

        print_name(info.path);
        printf("\t%s\t%s\t%" PRIu64 "\t%" PRIu64 "\t%" PRIu64 "\n", info.format,
               info.codec ? info.codec : "none", info.stored_size, counts[file].decoded_size,
               counts[file].records);
    }
}

static void print_counts(const struct sm_counts *counts, uint64_t stored_size)
{
    printf("%13" PRIu64 "  %10s  %10s  ", counts->records, SM_READABLE_SIZE(stored_size),
           SM_READABLE_SIZE(counts->decoded_size));
}

static void print_table(const struct sm_plan *plan, const struct sm_counts *counts,
                        size_t file_count)
{
    struct styles styles = get_output_styles();
    struct sm_counts total = {};
    uint64_t stored_size = 0;

    printf("%s%13s  %10s  %10s  %-6s  %-7s  FILE%s\n", styles.strong, "RECORDS", "STORED",
           "DECODED", "FORMAT", "CODEC", styles.plain);
    for (size_t file = 0; file < file_count; file++) {
        struct sm_file_info info = get_file_info(plan, file);

        print_counts(&counts[file], info.stored_size);
        printf("%-6s  %-7s  ", info.format, info.codec ? info.codec : "none");
        print_name(info.path);
        putchar('\n');
        total.records += counts[file].records;
        total.decoded_size += counts[file].decoded_size;
        stored_size += info.stored_size;
    }
    if (file_count > 1) {
        printf("%s", styles.strong);
        print_counts(&total, stored_size);
        printf("in %zu files%s\n", file_count, styles.plain);
    }
}

int index_command(const struct arguments *args, struct sm_plan *plan, struct sm_error *err)
{
    struct sm_plan_info info = get_plan_info(plan);
    SM_AUTO_FREE struct sm_counts *counts = sm_new(info.file_count + 1, sizeof *counts, err);

    if (!counts)
        return -1;
    if (!args->values[OPTION_QUIET])
        progress_begin("indexing", info.stored_size, 0);
    int result = sm_plan_index(plan, counts, err);

    progress_end();
    if (result == 0)
        (isatty(STDOUT_FILENO) ? print_table : print_tsv)(plan, counts, info.file_count);
    return result;
}
