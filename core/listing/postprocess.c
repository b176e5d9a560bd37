/* Post-processing of a complete listing: removes duplicates, sidecars and metadata files, and
 * reports unreadable inputs. */
#include "base/sorted_strings.h"
#include "base/url.h"
#include "listing/dataset_metadata.h"
#include "listing/listing.h"
#include "listing/sidecars.h"
#include "remote_source/remote_file.h"

enum { MAX_UNREADABLE_SHOWN = 10 };

/* Orders the entries of one HTTP path by their whole URLs. Each download is distinct. */
static int compare_queries(const struct sm_listing_entry *x, const struct sm_listing_entry *y)
{
    const struct sm_listing_entry *entries[] = {x, y};
    const char *urls[] = {"", ""};

    for (size_t i = 0; i < SM_COUNT(entries); i++) {
        const struct sm_remote_object *object = sm_source_get_remote_object(
            entries[i]->member
                ? &entries[i]->member->archive->file
                : &(struct sm_source){.ops = entries[i]->ops, .state = entries[i]->state});
        urls[i] = object ? object->url : "";
    }
    return *urls[0] || *urls[1] ? strcmp(urls[0], urls[1])
                                : (x->input > y->input) - (x->input < y->input);
}

static int compare_targets(const struct sm_listing_entry *x, const struct sm_listing_entry *y)
{
    int order = strcmp(x->real_path, y->real_path);

    if (!order && sm_url_get_scheme(x->real_path) == SM_URL_HTTP)
        order = compare_queries(x, y);
    return order ? order
                 : strcmp(x->member ? sm_get_member_name(x->path, x->member) : "",
                          y->member ? sm_get_member_name(y->path, y->member) : "");
}

static int compare_real_paths(const void *a, const void *b)
{
    const struct sm_listing_entry *x = *(struct sm_listing_entry *const *)a;
    const struct sm_listing_entry *y = *(struct sm_listing_entry *const *)b;
    int order = compare_targets(x, y);

    return order ? order : (x > y) - (x < y);
}

/* Removes the entries whose `real_path` is null, and returns their count. */
static size_t remove_marked_entries(struct sm_listing *listing)
{
    size_t count = listing->files.count;

    listing->files.count = 0;
    for (size_t i = 0; i < count; i++) {
        if (listing->files.items[i].real_path)
            listing->files.items[listing->files.count++] = listing->files.items[i];
        else
            sm_listing_entry_free(&listing->files.items[i]);
    }
    return count - listing->files.count;
}

int sm_listing_remove_duplicates(struct sm_listing *listing, struct sm_error *err)
{
    size_t count = listing->files.count;

    if (!listing->may_repeat || count < 2)
        return 0;
    SM_AUTO_FREE struct sm_listing_entry **sorted =
        sm_new(count, sizeof(struct sm_listing_entry *), err);
    if (!sorted)
        return -1;
    for (size_t i = 0; i < count; i++)
        sorted[i] = &listing->files.items[i];
    qsort(sorted, count, sizeof(struct sm_listing_entry *), compare_real_paths);
    for (size_t i = 1, last = 0; i < count; i++) {
        /* Two links to a file within one input are deliberate, so both are kept. */
        if (compare_targets(sorted[i], sorted[last]) != 0 ||
            (sorted[i]->input == sorted[last]->input &&
             strcmp(sorted[i]->path, sorted[last]->path) != 0)) {
            last = i;
            continue;
        }
        sm_listing_entry_free(sorted[i]);
    }
    if (remove_marked_entries(listing))
        sm_notice(listing->runtime, "the inputs overlap; each file is read once");
    return 0;
}

int sm_listing_drop_sidecars(struct sm_listing *listing, struct sm_error *err)
{
    struct sm_listing_entry *files = listing->files.items;
    size_t count = listing->files.count;
    size_t first = 0;

    while (first < count && !sm_may_be_sidecar(files[first].path))
        first++;
    if (first == count || listing->rules->hidden)
        return 0;
    SM_AUTO_FREE const char **paths = sm_new(count, sizeof *paths, err);
    if (!paths)
        return -1;
    for (size_t i = 0; i < count; i++)
        paths[i] = files[i].path;
    qsort((void *)paths, count, sizeof *paths, sm_compare_string_pointers);

    const char *example = nullptr;
    size_t dropped_count = 0;
    for (size_t i = first; i < count; i++) {
        if (!sm_is_sidecar(files[i].path, paths, count))
            continue;
        example = dropped_count++ ? example : files[i].path;
        free(files[i].real_path);
        files[i].real_path = nullptr;
    }
    if (dropped_count)
        sm_notice(listing->runtime,
                  "left out %zu sidecar%s (indexes and checksums), such as %s; --hidden keeps them",
                  dropped_count, dropped_count == 1 ? "" : "s", SM_ESCAPED(example));
    remove_marked_entries(listing);
    return 0;
}

static bool has_only_record_data(const struct sm_listing *listing)
{
    for (size_t i = 0; i < listing->files.count; i++) {
        const char *path = listing->files.items[i].path;

        if (!sm_has_data_extension(path) && sm_classify_metadata(path) == SM_METADATA_NONE)
            return false;
    }
    return true;
}

void sm_listing_drop_metadata(struct sm_listing *listing)
{
    size_t counts[SM_METADATA_KIND_COUNT] = {};

    for (size_t i = 0; i < listing->files.count; i++)
        counts[sm_classify_metadata(listing->files.items[i].path)]++;
    bool has_descriptor = counts[SM_METADATA_DESCRIPTOR] > 0;
    if (listing->rules->hidden || !counts[SM_METADATA_NONE] ||
        !(has_descriptor || (counts[SM_METADATA_DOCUMENT] && has_only_record_data(listing))))
        return;

    const char *example = nullptr;
    size_t dropped_count = 0;
    for (size_t i = 0; i < listing->files.count; i++) {
        struct sm_listing_entry *file = &listing->files.items[i];
        enum sm_metadata_kind kind = sm_classify_metadata(file->path);

        if (kind == SM_METADATA_NONE || (kind == SM_METADATA_AUXILIARY && !has_descriptor))
            continue;
        example = dropped_count++ ? example : file->path;
        free(file->real_path);
        file->real_path = nullptr;
    }
    sm_notice(listing->runtime,
              "left out %zu file%s of dataset metadata, such as %s; --hidden keeps them",
              dropped_count, dropped_count == 1 ? "" : "s", SM_ESCAPED(example));
    remove_marked_entries(listing);
}

int sm_listing_check_matched(const struct sm_listing *listing, struct sm_error *err)
{
    if (listing->files.count)
        return 0;
    if (listing->filtered_count)
        return sm_fail(err, ENOENT,
                       "nothing matched: --include and --exclude leave none of the input's files");
    if (listing->hidden_count)
        return sm_fail(
            err, ENOENT,
            "nothing matched: every name in the input starts with _ or .; --hidden keeps them");
    return 0;
}

int sm_listing_report(struct sm_listing *listing, struct sm_error *err)
{
    sm_string_list *unreadable = &listing->unreadable;
    size_t shown_count = MIN(unreadable->count, MAX_UNREADABLE_SHOWN);
    SM_AUTO_FREE struct sm_buffer list = {};

    if (!unreadable->count)
        return 0;
    sm_string_list_sort(unreadable);
    if (listing->rules->skip_unreadable) {
        for (size_t i = 0; i < unreadable->count; i++)
            sm_notice(listing->runtime, "skipped %s", unreadable->items[i]);
        return 0;
    }
    for (size_t i = 0; i < shown_count; i++)
        sm_buffer_printf(&list, "\n  %s", unreadable->items[i]);
    if (shown_count < unreadable->count)
        sm_buffer_printf(&list, "\n  and %zu more", unreadable->count - shown_count);
    if (sm_buffer_check(&list, err) < 0)
        return -1;
    return sm_fail(err, EACCES,
                   "%zu of the inputs cannot be read; --skip-unreadable leaves %s out:%s",
                   unreadable->count, unreadable->count == 1 ? "it" : "them", list.data);
}
