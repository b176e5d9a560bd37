/* Appends splits to a plan, and implements its public accessors. */
#include "plan/plan.h"

#include "base/decimal.h"
#include "base/hash.h"
#include "partition/partition.h"
#include "plan/group_by.h"
#include "source/zip_member.h"

enum { FILES_PER_CHECK = 32 };

int sm_plan_attach(struct sm_plan *plan, struct sm_dataset *dataset, struct sm_error *err)
{
    plan->dataset = plan->divided = dataset;
    plan->runtime = &dataset->io.runtime;
    return sm_grouping_read(&plan->grouping, &plan->settings, err);
}

int sm_plan_check_split_count(uint64_t count, struct sm_error *err)
{
    if (count > SM_MAX_SPLITS)
        return sm_fail(err, E2BIG, "that makes more than ten million splits; ask for larger ones");
    return 0;
}

int sm_plan_add_split(struct sm_plan *plan, struct sm_error *err)
{
    if (sm_plan_check_split_count(plan->splits.count + 1, err) < 0)
        return -1;
    struct sm_explicit_split split = {
        .index = plan->split_count++, .first_piece = plan->pieces.count, .hosts = SM_DEFAULT_HOSTS};
    return SM_PUSH(plan->splits, err, split);
}

int sm_plan_add_piece(struct sm_plan *plan, struct sm_piece piece, struct sm_error *err)
{
    if (SM_PUSH(plan->pieces, err, piece) < 0)
        return -1;
    plan->splits.items[plan->splits.count - 1].piece_count++;
    return 0;
}

int sm_plan_add_span(struct sm_plan *plan, struct sm_input_span span, struct sm_error *err)
{
    for (size_t i = 0; i < sm_input_span_count_pieces(plan->divided, &span); i++)
        if (sm_plan_add_piece(plan, sm_input_span_get_piece(plan->divided, &span, i), err) < 0)
            return -1;
    return 0;
}

int sm_plan_append(struct sm_plan *plan, const struct sm_plan *other, struct sm_error *err)
{
    for (size_t position = 0; position < other->split_count; position++) {
        auto split = sm_plan_get_split(other, position);
        if (sm_plan_add_split(plan, err) < 0)
            return -1;
        for (size_t i = 0; i < split.piece_count; i++)
            if (sm_plan_add_piece(plan, sm_split_get_piece(&split, i), err) < 0)
                return -1;
    }
    return 0;
}

int sm_plan_select(struct sm_plan *plan, const struct sm_index_set *selection, struct sm_error *err)
{
    const struct sm_split_calculator *calculator = &plan->calculator;
    size_t kept = 0;

    for (size_t i = 0, count = plan->split_count; i < count; i++) {
        size_t index = calculator->dataset ? i : plan->splits.items[i].index;

        if (!sm_index_set_contains(selection, index))
            continue;
        if (!calculator->dataset)
            plan->splits.items[kept] = plan->splits.items[i];
        else if (sm_plan_add_split(plan, err) < 0 ||
                 sm_plan_add_span(plan, sm_split_calculator_get_span(calculator, i), err) < 0)
            return -1;
        plan->splits.items[kept++].index = index;
    }
    plan->split_count = plan->splits.count = kept;
    plan->calculator.dataset = nullptr;
    return 0;
}

struct sm_split sm_plan_get_split(const struct sm_plan *plan, size_t position)
{
    if (plan->calculator.dataset) {
        struct sm_input_span span = sm_split_calculator_get_span(&plan->calculator, position);
        return (struct sm_split){position, sm_input_span_count_pieces(plan->divided, &span),
                                 SM_DEFAULT_HOSTS, plan->divided, .span = span};
    }
    const struct sm_explicit_split *stored = &plan->splits.items[position];
    return (struct sm_split){stored->index, stored->piece_count, stored->hosts, plan->divided,
                             .pieces = plan->pieces.items + stored->first_piece};
}

const struct sm_file *sm_split_get_header_source(const struct sm_plan *plan, size_t position)
{
    auto split = sm_plan_get_split(plan, position);
    size_t number = 0;

    while (number + 1 < split.piece_count && sm_split_get_piece(&split, number).file->is_empty)
        number++;
    return sm_split_get_piece(&split, number).file;
}

/* Under rules 1 the result must equal the digest in the job files of release 0.1.0. */
uint64_t sm_plan_compute_digest(const struct sm_plan *plan, bool with_ctimes)
{
    uint64_t files_digest = with_ctimes ? plan->dataset->totals.digest : 0;
    /* A scratch copy's fingerprint depends on the input's ctimes. */
    bool has_fingerprints = with_ctimes || !sm_is_reordering(&plan->settings);
    uint64_t rules = plan->settings.parsing.rules;
    uint64_t digest =
        sm_options_compute_digest(plan->options, SM_SCOPE_RECORDS) + plan->settings.max_line_length;

    if (!has_fingerprints)
        digest += sm_reordering_digest_settings(plan->dataset, &plan->settings);
    /* The same pieces may be in other directories. */
    digest += sm_has_two_levels(&plan->settings);
    for (size_t i = 0; i < plan->settings.weights.names.count; i++)
        digest = sm_hash_string(digest, plan->settings.weights.names.items[i]);
    if (plan->settings.rules.digests_split_settings)
        digest = sm_hash_string(digest + rules + plan->dataset->plugin_digest + files_digest,
                                plan->settings.group_by);
    if (plan->settings.rules.digests_split_settings && plan->calculator.dataset) {
        const struct sm_settings *settings = &plan->settings;
        uint64_t words[] = {plan->split_count,  plan->calculator.split_size, settings->splits,
                            settings->combine,  settings->per_file,          settings->whole_files,
                            settings->unit_size};
        return XXH3_64bits_withSeed(words, sizeof words, digest);
    }
    for (size_t position = 0; position < plan->split_count; position++) {
        auto split = sm_plan_get_split(plan, position);
        for (size_t i = 0; i < split.piece_count; i++) {
            auto piece = sm_split_get_piece(&split, i);
            const struct sm_identity *identity = &piece.file->source.identity;
            uint64_t words[] = {position,
                                identity->size,
                                (uint64_t)identity->mtime_ns,
                                has_fingerprints ? identity->fingerprint : 0,
                                piece.start,
                                piece.length,
                                piece.decoded_start,
                                piece.decoded_end,
                                piece.file->stream.codec ? plan->settings.unit_size : 0};
            digest = XXH3_64bits_withSeed(words, sizeof words, digest);
        }
    }
    return digest;
}

struct sm_dataset *sm_plan_dataset(const struct sm_plan *plan)
{
    return plan->dataset;
}

size_t sm_plan_memory(const struct sm_plan *plan)
{
    size_t name_size = plan->keys.capacity * sizeof(struct sm_bytes);

    for (size_t i = 0; i < plan->directories.count; i++)
        name_size += sizeof(char *) + strlen(plan->directories.items[i]) + 1;
    return sizeof *plan + name_size + plan->pieces.capacity * sizeof(struct sm_piece) +
           plan->splits.capacity * sizeof(struct sm_explicit_split) +
           plan->calculator.file_groups.capacity * sizeof(struct sm_file_group) +
           (plan->calculator.first_splits ? plan->dataset->files.count * sizeof(uint32_t) : 0) +
           sm_reordering_get_memory_size(plan->reordering);
}

void sm_plan_cancel(struct sm_plan *plan)
{
    plan->runtime->cancelled = true;
}

uint64_t sm_plan_get_rules(const struct sm_plan *plan)
{
    return plan->settings.parsing.rules;
}

/* These settings change what splits hold, but are not part of the digest that a plan saves. */
static uint64_t add_output_settings(const struct sm_plan *plan, uint64_t digest)
{
    return digest + plan->settings.null + (plan->settings.listing.drop_partitions ? 2 : 0);
}

uint64_t sm_plan_get_split_digest(const struct sm_plan *plan)
{
    return plan->split_digest ? add_output_settings(plan, plan->split_digest) : 0;
}

void sm_plan_get_info(const struct sm_plan *plan, struct sm_plan_info *info)
{
    *info = (struct sm_plan_info){
        .split_count = plan->split_count,
        .split_total = plan->split_total,
        .file_count = plan->dataset->files.count,
        .stored_size = plan->stored_size,
        .skipped_records = plan->skipped_records,
        .digest = add_output_settings(plan, plan->digest),
        .index_width = sm_get_index_width(plan->split_total),
        .paired = sm_plan_get_mate_count(plan) > 1,
        .summary = plan->summary.data,
        .mate_count = sm_plan_get_mate_count(plan),
        .is_reordered = sm_is_copying(&plan->settings),
        .has_keys = sm_names_partitions_by_key(&plan->settings),
    };
    memcpy(info->mates, plan->dataset->mates, sizeof info->mates);
}

void sm_file_get_info(const struct sm_plan *plan, size_t file, struct sm_file_info *info)
{
    const struct sm_file *item = plan->dataset->files.items[file];

    *info = (struct sm_file_info){
        .path = item->source.path,
        .real_path = item->source.real_path,
        .format = item->format->name,
        .codec = item->stream.codec ? item->stream.codec->name : nullptr,
        .stored_size = item->source.identity.size,
        .mtime_ns = item->source.identity.mtime_ns,
        .relative_path = item->source.path + item->input_size,
        .device = item->source.device,
        .inode = item->source.inode,
        .extension = item->extension,
        .member = sm_get_member_name(item->source.path, sm_source_get_zip_member(&item->source)),
        .is_whole = item->layout.whole,
    };
}

void sm_split_get_info(const struct sm_plan *plan, size_t split, struct sm_split_info *info)
{
    auto item = sm_plan_get_split(plan, split);
    const struct sm_file *header_source = sm_split_get_header_source(plan, split);

    *info =
        (struct sm_split_info){item.index, item.piece_count, .extension = header_source->extension,
                               .name = plan->divided->mixes_names ? nullptr : header_source->name};
    for (size_t i = 0; i < item.piece_count; i++) {
        auto piece = sm_split_get_piece(&item, i);
        info->stored_size += piece.length;
        if (sm_get_mate(plan->dataset, i) == plan->dataset->mates[0] && !piece.file->is_empty &&
            info->name && strcmp(piece.file->name, header_source->name) != 0)
            info->name = nullptr;
    }
    info->key = sm_split_get_key(plan, split);
}

void sm_piece_get_info(const struct sm_plan *plan, size_t split, size_t piece,
                       struct sm_piece_info *info)
{
    auto owner = sm_plan_get_split(plan, split);
    auto item = sm_split_get_piece(&owner, piece);
    size_t file = plan->divided->first_file_number + item.file->number;

    *info =
        (struct sm_piece_info){file, item.start, item.length, sm_get_mate(plan->dataset, piece)};
}

/* A reordered copy stays valid if its input changes, so with many files each call checks only the
 * next few. */
static int check_next_files(struct sm_plan *plan, struct sm_error *err)
{
    size_t count = plan->dataset->files.count;
    size_t first =
        count > FILES_PER_CHECK ? atomic_fetch_add(&plan->next_checked_file, FILES_PER_CHECK) : 0;

    for (size_t i = 0; i < MIN(count, FILES_PER_CHECK); i++)
        if (sm_file_check(plan->dataset->files.items[(first + i) % count], err) < 0)
            return -1;
    return 0;
}

int sm_split_check(struct sm_plan *plan, size_t split, struct sm_error *err)
{
    auto item = sm_plan_get_split(plan, split);

    if (plan->divided->is_reordered)
        return check_next_files(plan, err);
    for (size_t i = 0; i < item.piece_count; i++) {
        struct sm_file *file = sm_split_get_piece(&item, i).file;

        if (sm_file_check(plan->dataset->sample ? plan->dataset->files.items[file->number] : file,
                          err) < 0)
            return -1;
    }
    return 0;
}
