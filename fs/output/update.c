#include "output/update.h"

#include "base/hash.h"
#include "base/sorted_strings.h"
#include "common/file_util.h"
#include "common/message.h"
#include "output/inventory.h"
#include "output/journal.h"
#include "splitmount_output.h"

/* ---- Keys -------------------------------------------------------------------------------- */

static int digest_job(const struct run_settings *settings, struct job_digests *digests,
                      const struct dependencies *dependencies, struct sm_error *err)
{
    SM_AUTO_FREE struct sm_buffer text = {};

    job_describe_settings(settings, &text);
    sm_buffer_add(&text, settings->is_ok_status, sizeof settings->is_ok_status);
    if (sm_buffer_check(&text, err) < 0)
        return -1;
    digests->settings = XXH3_64bits(text.data, text.size);
    digests->dependencies = dependencies->scripts_digest + dependencies->files_digest;
    return 0;
}

/* What a command can learn of a split's position in the whole job is in the key only if the command
 * mentions it, since a new file changes it for other splits. */
static uint64_t compute_key(const struct run_settings *settings, const struct split *split,
                            const struct dependencies *dependencies, uint64_t digest)
{
    const struct part_source *source = &settings->sources[split->position];
    uint64_t words[] = {
        source->number,
        (uint64_t)source->index_width,
        dependencies->uses_index ? split->index + 1 : 0,
        dependencies->uses_index ? (uint64_t)get_plan_info(split->plan).index_width : 0,
        dependencies->uses_count ? get_plan_info(split->plan).split_total : 0,
    };

    digest = XXH3_64bits_withSeed(words, sizeof words, digest);
    digest = sm_hash_string(sm_hash_string(digest, source->stem), split->info.name);
    digest = sm_hash_string(digest, sm_split_get_directory(split->plan, split->position));
    for (struct piece_iterator pieces = {.split = *split}; next_piece(&pieces);) {
        uint64_t piece = sm_piece_get_digest(split->plan, split->position, pieces.next_piece - 1);

        digest = XXH3_64bits_withSeed(&piece, sizeof piece, digest);
        if (dependencies->uses_path)
            digest = sm_hash_string(digest, get_file_info(split->plan, pieces.piece.file).path);
    }
    return digest;
}

int update_describe_splits(const struct run_settings *settings, struct sm_plan *plan,
                           const struct dependencies *dependencies, struct part_manifest *manifest,
                           struct sm_error *err)
{
    struct split_iterator splits = ITERATE_SPLITS(plan);

    if (digest_job(settings, &manifest->digests, dependencies, err) < 0)
        return -1;
    manifest->digests.listing = sm_plan_get_listing_digest(plan);
    /* info.json describes the whole plan too. */
    uint64_t seed = manifest->digests.settings +
                    (settings->view == SM_VIEW_INFO ? manifest->digests.listing : 0);

    for (struct split split; next_split(&splits, &split);) {
        const struct part_source *source = &settings->sources[split.position];
        struct sm_file_info file = get_file_info(plan, source->file);
        struct part_record record = {
            .key = compute_key(settings, &split, dependencies, seed),
            .origin = sm_hash_string(sm_hash_string(0, file.real_path), file.member),
            .source = source->path,
            .partition = sm_split_get_directory(plan, split.position),
        };

        if (SM_PUSH(manifest->records, err, record) < 0)
            return -1;
    }
    return 0;
}

/* ---- Comparison with the manifest -------------------------------------------------------- */

static int compare_keys(const void *left, const void *right)
{
    const struct part_record *a = left;
    const struct part_record *b = right;

    return (a->key > b->key) - (a->key < b->key);
}

static int compare_origins(const void *left, const void *right)
{
    const struct part_record *a = left;
    const struct part_record *b = right;

    return (a->origin > b->origin) - (a->origin < b->origin);
}

static int compare_sources(const void *left, const void *right)
{
    return strcmp(((const struct part_record *)left)->source,
                  ((const struct part_record *)right)->source);
}

/* Returns a sorted copy of the records of `manifest`, which the caller frees, or null. */
static struct part_record *sort_records(const struct part_manifest *manifest,
                                        int (*compare)(const void *, const void *),
                                        struct sm_error *err)
{
    size_t count = manifest->records.count;
    struct part_record *records = sm_new(count + 1, sizeof *records, err);

    if (records && count)
        qsort(memcpy(records, manifest->records.items, count * sizeof *records), count,
              sizeof *records, compare);
    return records;
}

/* A source's path changes with the directory that the inputs have in common, and its real path when
 * that directory is moved. It has gone only if neither remains. */
static int check_sources_remain(const struct run_settings *settings,
                                const struct part_manifest *old_manifest,
                                const struct part_manifest *manifest, struct sm_error *err)
{
    SM_AUTO_FREE struct part_record *by_source = sort_records(manifest, compare_sources, err);
    SM_AUTO_FREE struct part_record *by_origin = sort_records(manifest, compare_origins, err);
    size_t count = manifest->records.count;
    const char *first_source = nullptr;
    size_t missing_count = 0;

    if (!by_source || !by_origin)
        return -1;
    for (size_t index = 0; index < old_manifest->records.count; index++) {
        const struct part_record *record = &old_manifest->records.items[index];

        if ((index && compare_sources(record - 1, record) == 0) ||
            bsearch(record, by_source, count, sizeof *record, compare_sources) ||
            bsearch(record, by_origin, count, sizeof *record, compare_origins))
            continue;
        if (missing_count++ == 0)
            first_source = record->source;
    }
    if (missing_count == 0)
        return 0;
    if (!settings->prune)
        return sm_fail_in(err, ENOENT, settings->output,
                          "has parts of %zu file%s no longer in the input, such as %s; restore the "
                          "input, or add --prune to remove those parts",
                          missing_count, get_plural_suffix(missing_count),
                          SM_ESCAPED(first_source));
    if (!settings->quiet)
        print_message("pruning the parts of %zu file%s no longer in the input", missing_count,
                      get_plural_suffix(missing_count));
    return 0;
}

/* Returns why no old part can be kept, or null. */
static const char *describe_job_change(const struct run_settings *settings,
                                       const struct job_digests *old_digests,
                                       const struct job_digests *digests)
{
    if (old_digests->settings != digests->settings)
        return "the command or an option that shapes its outputs has changed";
    if (old_digests->dependencies != digests->dependencies && !settings->allow_script_change)
        return "the program, or a file that an ARG names, has changed";
    return nullptr;
}

int update_find_kept_splits(const struct run_settings *settings,
                            const struct part_manifest *old_manifest, const sm_string_list *leaves,
                            struct part_manifest *manifest, struct sm_error *err)
{
    size_t old_count = old_manifest->records.count;
    const char *change =
        old_count ? describe_job_change(settings, &old_manifest->digests, &manifest->digests)
                  : nullptr;

    if (change && settings->is_update_implied)
        return sm_fail_in(err, EEXIST, settings->output,
                          "belongs to another job: %s; add --update to redo its parts", change);
    if (check_sources_remain(settings, old_manifest, manifest, err) < 0)
        return -1;
    if (change && !settings->quiet)
        print_message("redoing every split, as %s", change);
    if (change)
        return 0;
    SM_AUTO_FREE struct part_record *by_key = sort_records(old_manifest, compare_keys, err);

    for (size_t index = 0; by_key && index < manifest->records.count; index++) {
        struct part_record *record = &manifest->records.items[index];
        const struct part_record *old_record =
            bsearch(record, by_key, old_count, sizeof *record, compare_keys);
        int is_whole = old_record ? has_marker_files(leaves, old_record->done_marker, err) : 0;

        if (is_whole < 0)
            return -1;
        record->done_marker = is_whole ? old_record->done_marker : nullptr;
    }
    return by_key ? 0 : -1;
}

/* ---- Nothing to do ----------------------------------------------------------------------- */

static int is_directory_complete(struct storage *storage, const struct part_manifest *manifest,
                                 struct sm_error *err)
{
    SM_CLEANUP(sm_string_list_free) sm_string_list leaves = {};

    if (storage_list_leaves(storage, &leaves, err) < 0)
        return -1;
    int result = sm_string_list_contains(&leaves, SUCCESS_NAME) &&
                 !find_names_with_prefix(&leaves, PENDING_PREFIX).count &&
                 !find_names_with_prefix(&leaves, STATE_PREFIX PART_PREFIX).count;

    for (size_t index = 0; result > 0 && index < manifest->records.count; index++)
        result = has_marker_files(&leaves, manifest->records.items[index].done_marker, err);
    return result;
}

/* If the directory cannot be opened, the update itself creates it or reports why. */
int update_is_current(const struct run_settings *settings, const struct sm_options *options,
                      struct sm_error *err)
{
    SM_CLEANUP(storage_close)
    struct storage *storage = storage_open(settings->output, STORAGE_READ, err);
    SM_CLEANUP(part_manifest_free) struct part_manifest manifest = {};
    struct dependencies dependencies;
    struct job_digests digests;
    int is_found = storage ? part_manifest_load(storage, &manifest, err) : 0;

    if (is_found <= 0)
        return is_found;
    if (find_dependencies(settings, &dependencies, err) < 0 ||
        digest_job(settings, &digests, &dependencies, err) < 0 ||
        sm_options_get_listing_digest(options, &digests.listing, err) < 0)
        return -1;
    if (memcmp(&digests, &manifest.digests, sizeof digests) != 0)
        return 0;
    return is_directory_complete(storage, &manifest, err);
}
