/* What a program needs to redo only the work of input files that have changed. */
#include "base/hash.h"
#include "dataset/listing_digest.h"
#include "plan/plan.h"
#include "splitmount_output.h"

const char *sm_options_find_mixing_option(const struct sm_options *options)
{
    static const char *const names[] = {"combine", "key",          "weights",
                                        "shuffle", "partition-by", "sample"};

    for (size_t i = 0; i < SM_COUNT(names); i++)
        if (sm_options_find(options, names[i]))
            return names[i];
    if (sm_options_find(options, "splits") && !sm_options_find(options, "per-file"))
        return "splits";
    return sm_options_reorder(options) ? "by" : nullptr;
}

void sm_plan_terminate_files(struct sm_plan *plan)
{
    for (size_t i = 0; i < plan->dataset->files.count; i++)
        plan->dataset->files.items[i]->is_followed = true;
}

uint64_t sm_plan_get_listing_digest(const struct sm_plan *plan)
{
    return sm_dataset_digest_files(plan->dataset);
}

/* A piece ends at the same read as its mates, so it depends on the whole row. */
uint64_t sm_piece_get_digest(const struct sm_plan *plan, size_t split, size_t piece)
{
    const struct sm_settings *settings = &plan->settings;
    auto owner = sm_plan_get_split(plan, split);
    size_t row = sm_get_row_index(plan->dataset, piece);
    uint64_t options[] = {plan->dataset->opener.parsing_digest,
                          settings->parsing.rules,
                          settings->max_line_length,
                          settings->unit_size,
                          settings->null,
                          sm_get_column(plan->dataset, piece)};
    uint64_t digest = sm_hash_string(XXH3_64bits(options, sizeof options), settings->group_by);

    for (size_t column = 0; column < sm_plan_get_mate_count(plan); column++) {
        auto item = sm_split_get_row_piece(&owner, row, column);
        const struct sm_file *file = item.file;
        /* The body view has the BOM of the first file only. */
        bool keeps_bom = file->is_first && file->preamble.size && !file->layout.header_size;
        uint64_t words[] = {item.start, item.length, item.decoded_start, item.decoded_end,
                            keeps_bom};

        digest = XXH3_64bits_withSeed(words, sizeof words, sm_file_compute_digest(file, digest));
    }
    return digest;
}
