/* A record that survived a mount of another plan would make stale outputs look up to date. Each
 * mount therefore writes the hash of its state file's path, or 0 if it has none, to an extended
 * attribute of the mountpoint. A mount that finds a different value discards its records. */
#include "mount/mtime_store.h"

#include "base/clock.h"
#include "base/compare.h"
#include "base/hash.h"
#include "base/io.h"
#include "base/lock_guard.h"
#include "common/file_util.h"
#include "common/source_path.h"
#include "common/split_iterator.h"
#include "mount/state_directory.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#define STORE_ID_ATTRIBUTE "user.splitmount.times"

enum {
    MAX_RECORDS = 1024, /* of one mountpoint */
    RETENTION_SECONDS = 180 * 24 * 60 * 60,
};

/* Deletes the state files that have not been written for RETENTION_SECONDS. */
static void delete_expired_files()
{
    char path[PATH_MAX];
    get_state_path("times/", path);
    DIR *directory = opendir(path);
    struct stat status;
    for (const char *name; (name = read_entry(directory));)
        if (fstatat(dirfd(directory), name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
            status.st_mtime < time(nullptr) - RETENTION_SECONDS)
            unlinkat(dirfd(directory), name, 0);
    close_listing(directory);
}

static void set_store_id(const struct mtime_store *store, uint64_t store_id)
{
    fsetxattr(store->underlying_fd, STORE_ID_ATTRIBUTE, &store_id, sizeof store_id, 0);
}

static void disable_store(struct mtime_store *store)
{
    unlink(store->path);
    store->path[0] = '\0';
    set_store_id(store, 0);
}

static uint64_t hash_paths(const struct sm_plan *plan)
{
    size_t file_count = get_plan_info(plan).file_count;
    size_t common_length = get_common_prefix_length(plan);
    uint64_t digest = 0;
    for (size_t file = 0; file < file_count; file++)
        digest = sm_hash_string(digest, get_file_info(plan, file).path + common_length);
    return digest;
}

void mtime_store_init(struct mtime_store *store, const struct sm_plan *plan, const char *mountpoint,
                      int underlying_fd)
{
    *store = (struct mtime_store){
        .paths_digest = hash_paths(plan),
        .underlying_fd = underlying_fd,
        .start_ns = sm_get_clock_ns(CLOCK_REALTIME),
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
    char name[32];
    snprintf(name, sizeof name, "times/%016" PRIx64, sm_hash_string(0, mountpoint));
    get_state_path(name, store->path);
    if (access(store->path, F_OK) < 0)
        delete_expired_files();

    uint64_t store_id = sm_hash_string(0, store->path);
    uint64_t last_store_id = store_id;
    fgetxattr(underlying_fd, STORE_ID_ATTRIBUTE, &last_store_id, sizeof last_store_id);
    if (last_store_id == store_id || unlink(store->path) == 0 || errno == ENOENT)
        set_store_id(store, store_id);
    else
        disable_store(store);

    /* File timestamps come from the coarse clock, which lags by up to a tick. Wait until it passes
     * `start_ns`, so that no file created from now on is older than the tree. */
    while (sm_get_clock_ns(CLOCK_REALTIME_COARSE) <= store->start_ns &&
           sm_get_clock_ns(CLOCK_REALTIME) >= store->start_ns)
        nanosleep(&(struct timespec){.tv_nsec = SM_NS_PER_SECOND / 4000}, nullptr);
}

/* Writes `record` to the state file `fd`. If a stored record has the same name and content,
 * `record` takes its time. Returns false on an I/O error. */
static bool update_record(int fd, struct mtime_record *record)
{
    struct mtime_record records[MAX_RECORDS];
    ssize_t size = sm_read_at(fd, records, sizeof records, 0);
    if (size < 0)
        return false;
    size_t count = (size_t)size / sizeof *record;
    size_t slot = 0;
    while (slot < count && records[slot].name != record->name)
        slot++;
    if (slot < count && records[slot].content == record->content)
        *record = records[slot];
    if (slot == MAX_RECORDS)
        slot = 1 + record->name % (MAX_RECORDS - 1); /* slot 0 is the main tree's */
    return pwrite(fd, record, sizeof *record, (off_t)(slot * sizeof *record)) == sizeof *record;
}

static int64_t get_stored_mtime_ns(struct mtime_store *store, const char *name, uint64_t content)
{
    struct mtime_record record = {sm_hash_string(0, name), content, store->start_ns};
    SM_LOCK_GUARD(&store->lock);
    int fd = open(store->path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    bool is_saved = fd >= 0 && update_record(fd, &record);
    if ((fd >= 0 && close(fd) < 0) || !is_saved) {
        disable_store(store);
        record.time_ns = store->start_ns;
    }
    return record.time_ns;
}

/* Each tree's pieces are in a file beside the mountpoint's. Their `content` includes the time of a
 * record in the latter, so they are discarded with it. */
void mtime_store_get_pieces(struct mtime_store *store, const char *tree_name,
                            struct mtime_record *records, size_t count)
{
    uint64_t epoch = (uint64_t)get_stored_mtime_ns(store, "/files", 0);
    SM_AUTO_FREE struct sm_buffer text = {};
    char path[PATH_MAX + 32];
    struct sm_error ignored;

    pthread_mutex_lock(&store->lock);
    bool is_enabled = store->path[0];
    snprintf(path, sizeof path, "%s.%016" PRIx64, store->path, sm_hash_string(0, tree_name));
    pthread_mutex_unlock(&store->lock);
    size_t stored_count =
        is_enabled && sm_read_file(path, &text, &ignored) == 0 ? text.size / sizeof *records : 0;
    if (stored_count)
        qsort(text.data, stored_count, sizeof *records, sm_compare_leading_uint64);
    for (struct mtime_record *record = records; record < records + count; record++) {
        const struct mtime_record *stored = stored_count
                                                ? bsearch(record, text.data, stored_count,
                                                          sizeof *record, sm_compare_leading_uint64)
                                                : nullptr;
        record->content += epoch;
        record->time_ns =
            stored && stored->content == record->content ? stored->time_ns : store->start_ns;
    }
    /* After a failed write, the missing records count as new. */
    SM_AUTO_CLOSE int fd =
        is_enabled ? open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600) : -1;
    if (is_enabled && (fd < 0 || sm_write_all(fd, records, count * sizeof *records) < 0))
        unlink(path);
}

/* The plan's digest covers neither the paths under files/ nor which splits are selected, so both
 * are added. */
static uint64_t hash_content(const struct mtime_store *store, const struct sm_plan *plan,
                             const struct sm_plan_info *info)
{
    uint64_t content =
        XXH3_64bits_withSeed(&info->digest, sizeof info->digest, store->paths_digest);
    for (size_t split = 0; info->split_count < info->split_total && split < info->split_count;
         split++) {
        struct sm_split_info split_info;
        sm_split_get_info(plan, split, &split_info);
        content = XXH3_64bits_withSeed(&split_info.index, sizeof split_info.index, content);
    }
    return content;
}

static int64_t get_newest_mtime_ns(const struct sm_plan *plan, const struct sm_plan_info *info)
{
    int64_t time_ns = 0;
    for (size_t file = 0; file < info->file_count; file++) {
        int64_t mtime_ns = get_file_info(plan, file).mtime_ns;
        time_ns = MAX(time_ns, mtime_ns);
    }
    return time_ns;
}

int64_t mtime_store_get_ns(struct mtime_store *store, const char *name, const struct sm_plan *plan,
                           const struct sm_plan_info *info)
{
    return store ? get_stored_mtime_ns(store, name, hash_content(store, plan, info))
                 : get_newest_mtime_ns(plan, info);
}
