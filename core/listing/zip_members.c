#include "listing/zip_members.h"

#include "base/binary_search.h"
#include "listing/filter.h"
#include "listing/glob.h"
#include "listing/lakehouse.h"

#include <fnmatch.h>

/* The size of a local file header without its name, which may be empty. */
enum { MEMBER_HEADER_SIZE = 30 };

/* The state of matching one zip's members against one filter. */
struct member_match {
    struct sm_listing *listing;
    const struct sm_listing_entry *zip_entry;
    struct sm_member_filter filter;
    bool is_glob;
    size_t renamed_count;
    const char *renamed;
};

/* Records `err` as an unreadable input. That includes a corrupt zip, which cannot be listed. */
static int record_unreadable(struct sm_listing *listing, struct sm_error *err)
{
    return err->code == EBADMSG ? sm_string_list_add(&listing->unreadable, err->message, err)
                                : sm_filter_record_unreadable(listing, err);
}

/* Returns the position in `name` after as many path components as `filter` has. */
static char *skip_components(char *name, const char *filter)
{
    for (; filter && *filter && *name; filter = strchr(filter + 1, '/'))
        name = strchrnul(name + 1, '/');
    return name;
}

static int add_member(struct member_match *match, const struct sm_zip_member *member,
                      struct sm_listing_entry *entry, struct sm_error *err)
{
    struct sm_listing *listing = match->listing;
    char *root = skip_components(entry->path + strlen(match->zip_entry->path), match->filter.name);
    const char *relative_path =
        *match->filter.name ? root : entry->path + match->filter.prefix_size;
    int is_kept = sm_filter_apply_components(listing, entry->path, root,
                                             relative_path + (*relative_path == '/'),
                                             match->is_glob, match->filter.is_included, err);

    if (is_kept <= 0)
        return is_kept;
    if (sm_listing_reject_zipped_table(listing, entry->path, err) < 0)
        return -1;
    if (member->is_link) {
        sm_notice(listing->runtime, "%s: skipped, as it is a link", SM_ESCAPED(entry->path));
        return 0;
    }
    if (!(entry->member = sm_zip_open_member(&listing->zip, member, entry->path, err)))
        return record_unreadable(listing, err);
    if (member->is_renamed && !match->renamed_count++)
        match->renamed = member->name;
    entry->real_path = sm_copy_string(match->zip_entry->real_path, err);
    return entry->real_path ? sm_filter_add(listing, entry, err) : -1;
}

static bool is_name_matched(const struct member_match *match, const char *name)
{
    const char *filter = match->filter.name;
    size_t size = strlen(filter);
    int dots = match->listing->rules->hidden ? 0 : FNM_PERIOD;

    if (match->is_glob)
        return fnmatch(filter, name, FNM_PATHNAME | FNM_LEADING_DIR | dots) == 0;
    return !size || !name[size] || name[size] == '/';
}

/* Returns 1 if any member matches, 0 if none does, or -1. */
static int add_matches(struct member_match *match, struct sm_error *err)
{
    const sm_zip_members *members = &match->listing->zip.members;
    const char *start = match->filter.name;
    size_t start_size = match->is_glob ? 0 : strlen(start);
    int result = 0;

    SM_PARTITION_POINT(first, members->count,
                       strncmp(members->items[i].name, start, start_size) < 0)
    for (size_t i = first; result >= 0 && i < members->count; i++) {
        const struct sm_zip_member *member = &members->items[i];
        if (strncmp(member->name, start, start_size) != 0)
            break;
        if (!is_name_matched(match, member->name))
            continue;
        SM_CLEANUP(sm_listing_entry_free)
        struct sm_listing_entry entry = {
            .path = sm_join_path(match->zip_entry->path, member->name, err)};
        result = entry.path && add_member(match, member, &entry, err) == 0 ? 1 : -1;
    }
    return result;
}

static int add_glob_matches(struct member_match *match, struct sm_error *err)
{
    SM_CLEANUP(sm_string_list_free) sm_string_list globs = {};
    bool has_match = false;
    int result = sm_expand_braces(match->filter.name, &globs, err);

    match->is_glob = true;
    for (size_t i = 0; result >= 0 && i < globs.count; i++) {
        match->filter.name = globs.items[i];
        result = add_matches(match, err);
        has_match |= result > 0;
    }
    return result < 0 ? -1 : has_match;
}

static int compare_offsets(const void *a, const void *b)
{
    uint64_t x = ((const struct sm_listing_entry *)a)->member->entry.offset;
    uint64_t y = ((const struct sm_listing_entry *)b)->member->entry.offset;

    return (x > y) - (x < y);
}

/* Overlapping members let a small file decode to any size. Sorts `members` by offset. */
static int check_no_overlap(struct sm_listing_entry *members, size_t count, struct sm_error *err)
{
    qsort(members, count, sizeof *members, compare_offsets);
    for (size_t i = 1; i < count; i++) {
        const struct sm_zip_entry *earlier = &members[i - 1].member->entry;
        uint64_t offset = members[i].member->entry.offset;
        if (earlier->size && earlier->offset + earlier->size + MEMBER_HEADER_SIZE > offset &&
            strcmp(members[i - 1].path, members[i].path) != 0)
            return sm_fail_in(err, EBADMSG, members[i].path,
                              "at byte %" PRIu64 " of the zip: the member overlaps %s, as in a zip "
                              "bomb; --format whole takes the zip as it is",
                              offset, SM_ESCAPED(members[i - 1].path));
    }
    return 0;
}

/* A shell may give each member of one zip as an input of its own, so the last zip stays open. */
static int open_zip(struct sm_listing *listing, struct sm_listing_entry *entry,
                    struct sm_error *err)
{
    struct sm_zip *zip = &listing->zip;

    if (zip->archive && strcmp(zip->archive->file.path, entry->path) == 0)
        return 0;
    sm_zip_close(zip);
    struct sm_archive *archive = sm_archive_new(sm_bytes_of(entry->path), entry->real_path, err);
    if (!archive)
        return -1;
    if (entry->ops) {
        archive->file.ops = entry->ops;
        archive->file.state = entry->state;
        entry->state = nullptr;
    }
    if (sm_zip_open(zip, archive, listing->descriptors, err) == 0) {
        listing->zip_table_format =
            listing->rules->live_files ? nullptr : sm_find_zipped_table(zip);
        return 0;
    }
    sm_zip_close(zip);
    return -1;
}

int sm_list_members(struct sm_listing *listing, struct sm_listing_entry *entry,
                    struct sm_member_filter filter, struct sm_error *err)
{
    struct member_match match = {listing, entry, filter, false, 0, nullptr};
    size_t first = listing->files.count;

    if (open_zip(listing, entry, err) < 0)
        return record_unreadable(listing, err) < 0 ? -1 : 1;
    int result = add_matches(&match, err);
    if (result == 0 && strpbrk(filter.name, SM_WILDCARDS))
        result = add_glob_matches(&match, err);
    if (result > 0 && listing->files.count > first &&
        check_no_overlap(listing->files.items + first, listing->files.count - first, err) < 0)
        return -1;
    if (result > 0 && match.renamed_count)
        sm_notice(listing->runtime,
                  "%s: members share a name; all are read, %zu under another, such as %s",
                  SM_ESCAPED(entry->path), match.renamed_count, SM_ESCAPED(match.renamed));
    return result == 0 && !*filter.name ? 1 : result;
}
