/* Lists the inputs, opens the files, and runs the checks that compare files. */
#include "dataset/dataset_open.h"

#include "base/lock_guard.h"
#include "base/url.h"
#include "dataset/consistency.h"
#include "dataset/hive_partitions.h"
#include "dataset/listing_digest.h"
#include "dataset/pairing.h"
#include "dataset/representatives.h"
#include "format/builtin_hooks.h"
#include "listing/lakehouse.h"
#include "listing/pipes.h"
#include "listing/urls.h"
#include "splitmount_output.h"

struct open_context {
    struct sm_dataset *dataset;
    struct sm_listing *listing;
    pthread_mutex_t lock; /* guards the listing */
};

static int open_file(void *context, size_t number, struct sm_error *err)
{
    struct open_context *open_context = context;
    struct sm_dataset *dataset = open_context->dataset;

    if (sm_file_open(dataset->files.items[number], &dataset->opener, nullptr, err) == 0)
        return 0;
    if (!sm_is_unreadable(err->code))
        return -1;
    SM_LOCK_GUARD(&open_context->lock);
    return sm_string_list_add(&open_context->listing->unreadable, err->message, err);
}

static bool is_unopened(const struct sm_file *file)
{
    return !file->format;
}

static void mark_neighbours(struct sm_dataset *dataset)
{
    bool has_earlier[SM_MAX_MATES] = {false};
    bool has_later[SM_MAX_MATES] = {false};

    for (size_t i = 0, k = dataset->files.count - 1; i < dataset->files.count; i++, k--) {
        struct sm_file *file = dataset->files.items[i];
        file->number = i;
        file->is_first = !has_earlier[sm_get_column(dataset, i)];
        has_earlier[sm_get_column(dataset, i)] |= !file->is_empty;
        if (file->error)
            sm_notice(&dataset->io.runtime, "%s; reading it will fail", file->error->message);

        file = dataset->files.items[k];
        file->is_followed = has_later[sm_get_column(dataset, k)];
        has_later[sm_get_column(dataset, k)] |= !file->is_empty;
    }
}

static int filter_listing(const struct sm_dataset *dataset, struct sm_listing *listing,
                          struct sm_error *err)
{
    if (dataset->settings.rules.filters_listing &&
        (sm_listing_remove_duplicates(listing, err) < 0 ||
         (!listing->unreadable.count && sm_listing_check_matched(listing, err) < 0) ||
         (dataset->settings.rules.drops_sidecars && sm_listing_drop_sidecars(listing, err) < 0)))
        return -1;
    if (dataset->settings.rules.drops_metadata) {
        if (sm_listing_reject_lakehouse_tables(listing, err) < 0)
            return -1;
        sm_listing_drop_metadata(listing);
    }
    return 0;
}

static int open_listed_files(struct sm_dataset *dataset, struct sm_listing *listing,
                             struct sm_error *err)
{
    if (filter_listing(dataset, listing, err) < 0)
        return -1;
    sm_zip_close(&listing->zip);
    dataset->hidden_count = listing->hidden_count;
    for (size_t i = 0; i < listing->files.count; i++)
        if (!sm_dataset_add_file(dataset, &listing->files.items[i], err))
            return -1;
    struct open_context open_context = {dataset, listing, PTHREAD_MUTEX_INITIALIZER};
    /* Pairing needs every file. */
    int result = dataset->options->classify_file && !dataset->settings.parsing.paired
                     ? sm_dataset_open_representatives(dataset, open_file, &open_context, err)
                     : sm_dataset_for_each_file(dataset, open_file, &open_context, err);

    return result < 0 ? -1 : sm_listing_report(listing, err);
}

/* Under rules 1 and 2, and with a plug-in, any container format passes. */
static bool can_use_records_at(const struct sm_settings *settings, const struct sm_file *file)
{
    if (!file->source.identity.size || file->error)
        return true;
    if (!settings->rules.checks_records_at || settings->plugin)
        return file->format->close;
    return file->is_empty || sm_get_builtin_hooks(file->format->name)->has_record_path;
}

int sm_dataset_check_records_at(const struct sm_dataset *dataset, struct sm_error *err)
{
    const struct sm_settings *settings = &dataset->settings;
    const struct sm_file *rejected = nullptr;
    bool has_accepted = false;

    for (size_t i = 0; settings->records_at && i < dataset->files.count; i++) {
        if (can_use_records_at(settings, dataset->files.items[i]))
            has_accepted = true;
        else if (!rejected)
            rejected = dataset->files.items[i];
    }
    if (!rejected || (has_accepted && !settings->rules.checks_records_at))
        return 0;
    return sm_fail_in(err, EINVAL, rejected->source.path,
                      "--records-at needs one JSON or XML document a file, but this is %s; %s",
                      rejected->format->name,
                      has_accepted ? "leave this file out" : "leave --records-at out");
}

static struct sm_listing_rules get_listing_rules(const struct sm_dataset *dataset)
{
    const struct sm_settings *settings = &dataset->settings;
    const struct sm_format *format = sm_formats_get_forced(dataset->formats);
    struct sm_listing_rules rules = settings->listing;

    if (settings->rules.lists_like_hadoop) {
        rules.drops_dangling = rules.globs_hidden = true;
        rules.subdirectories = format && format->hadoop_map_files ? SM_SUBDIRECTORIES_MAP_FILE
                                                                  : SM_SUBDIRECTORIES_REFUSE;
    }
    if (settings->rules.lists_zip_members)
        rules.zips = format && format->keeps_zips ? SM_ZIPS_BY_MEMBER : SM_ZIPS_AS_DIRECTORIES;
    rules.needs_commit = settings->rules.requires_job_commit && !settings->growing;
    rules.needs_table_commit = rules.needs_commit && settings->rules.detects_tables;
    rules.keeps_partitions = settings->rules.reads_hive_partitions;
    rules.live_files |= !settings->rules.detects_tables;
    rules.globs_hidden |= rules.hidden;
    if (settings->subdirectories >= 0)
        rules.subdirectories = (enum sm_subdirectories)settings->subdirectories;
    return rules;
}

static struct sm_listing make_listing(struct sm_dataset *dataset,
                                      const struct sm_listing_rules *rules)
{
    return (struct sm_listing){.rules = rules,
                               .runtime = &dataset->io.runtime,
                               .descriptors = &dataset->io.descriptors,
                               .store = &dataset->io.store,
                               .block_cache = dataset->io.block_cache};
}

int sm_options_get_listing_digest(const struct sm_options *options, uint64_t *digest,
                                  struct sm_error *err)
{
    const sm_string_list *inputs = &options->inputs;

    *digest = 0;
    if (sm_options_find(options, "only"))
        return 0;
    for (size_t i = 0; i < inputs->count; i++)
        if (sm_url_get_scheme(inputs->items[i]) == SM_URL_HTTP || sm_is_pipe(inputs->items[i]))
            return 0;
    struct sm_dataset *dataset = sm_dataset_new(options, err);
    if (!dataset)
        return -1;
    struct sm_listing_rules rules = get_listing_rules(dataset);
    struct sm_listing listing = make_listing(dataset, &rules);
    int result =
        sm_listing_add_inputs(&listing, inputs, dataset->settings.stdin_name, nullptr, err) < 0
            ? -1
            : filter_listing(dataset, &listing, err);

    if (result == 0 && !listing.unreadable.count)
        *digest = sm_dataset_digest_listing(dataset, &listing);
    sm_listing_free(&listing);
    sm_dataset_close(dataset);
    return result;
}

/* `download` is null, or as in sm_dataset_open_url. */
static int open_inputs(struct sm_dataset *dataset, struct sm_pipe **download, struct sm_error *err)
{
    struct sm_listing_rules rules = get_listing_rules(dataset);
    struct sm_listing listing = make_listing(dataset, &rules);
    const sm_string_list *inputs = &dataset->options->inputs;
    int result = download ? sm_listing_add_url(&listing, inputs->items[0], download, err)
                          : sm_listing_add_inputs(&listing, inputs, dataset->settings.stdin_name,
                                                  dataset->options->pipe, err);
    bool is_download = download && *download;

    if (result == 0 && !is_download)
        result = open_listed_files(dataset, &listing, err);
    sm_listing_free(&listing);
    if (result < 0 || is_download)
        return result;
    sm_dataset_drop_files(dataset, is_unopened);
    if (sm_dataset_check_records_at(dataset, err) < 0 ||
        sm_dataset_reconcile(dataset, SM_FILES_DETECTED, err) < 0)
        return -1;
    if (dataset->mate_count == 1)
        sm_dataset_notice_pairs(dataset);
    else if (sm_dataset_pair_files(dataset, err) < 0)
        return -1;
    mark_neighbours(dataset);
    return sm_dataset_assign_partitions(dataset, err) < 0 ? -1
                                                          : sm_dataset_compute_totals(dataset, err);
}

static struct sm_dataset *open_dataset(const struct sm_options *options, struct sm_pipe **download,
                                       struct sm_error *err)
{
    if (!options || !options->inputs.count) {
        (void)sm_fail(err, EINVAL, "no input was given");
        return nullptr;
    }
    struct sm_dataset *dataset = sm_dataset_new(options, err);
    if (dataset && open_inputs(dataset, download, err) == 0)
        return dataset;
    sm_dataset_close(dataset);
    return nullptr;
}

struct sm_dataset *sm_dataset_open(const struct sm_options *options, struct sm_error *err)
{
    return open_dataset(options, nullptr, err);
}

struct sm_dataset *sm_dataset_open_url(const struct sm_options *options, struct sm_pipe **download,
                                       struct sm_error *err)
{
    return open_dataset(options, download, err);
}
