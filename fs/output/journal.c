#include "output/journal.h"

#include "base/parallel.h"
#include "common/file_util.h"
#include "output/job_file.h"

#include <poll.h>
#include <sys/file.h>

/* Each holds NUL-terminated names. */
#define REMOVALS_NAME PENDING_PREFIX "removals"
#define MOVES_NAME PENDING_PREFIX "moves"

/* The children of a killed process hold its lock until they exit. */
enum { LOCK_TIMEOUT_MS = 2000, LOCK_POLL_MS = 10 };

struct replay {
    struct storage *storage;
    const struct journal *journal;
    atomic_bool has_lost_file;
};

int journal_add_move(struct journal *journal, const char *pending_name, const char *name,
                     struct sm_error *err)
{
    return sm_string_list_add(&journal->moves, pending_name, err) < 0
               ? -1
               : sm_string_list_add(&journal->moves, name, err);
}

void journal_free(struct journal *journal)
{
    sm_string_list_free(&journal->removals);
    sm_string_list_free(&journal->moves);
}

/* Any error but EWOULDBLOCK means that the filesystem has no such locks. */
int journal_lock(struct storage *storage, struct sm_error *err)
{
    for (int waited_ms = 0; waited_ms < LOCK_TIMEOUT_MS; waited_ms += LOCK_POLL_MS) {
        if (storage->is_remote || flock(storage->staging_fd, LOCK_EX | LOCK_NB) == 0 ||
            errno != EWOULDBLOCK)
            return 0;
        (void)poll(nullptr, 0, LOCK_POLL_MS);
    }
    return sm_fail_in(err, EBUSY, storage->path,
                      "another process is running --update or --overwrite there; wait until it "
                      "has ended");
}

static int store_names(struct storage *storage, const char *name, const sm_string_list *names,
                       struct sm_error *err)
{
    if (storage_put_strings(storage, name, names, err) < 0)
        return -1;
    return storage->sync(storage, STATE_DIRECTORY, err);
}

static int remove_durably(struct storage *storage, const char *name, struct sm_error *err)
{
    if (storage->remove(storage, name, false, err) < 0)
        return -1;
    return storage->sync(storage, starts_with(name, STATE_PREFIX) ? STATE_DIRECTORY : ".", err);
}

/* A pending file is missing if an earlier replay has moved it. */
static int apply_move(void *context, size_t index, struct sm_error *err)
{
    struct replay *replay = context;
    struct storage *storage = replay->storage;
    char *const *names = replay->journal->moves.items + 2 * index;
    int result = storage->move_leaf(storage, names[0], names[1], err);

    if (result == 0 && (result = storage->exists(storage, names[1], err)) == 0)
        replay->has_lost_file = true;
    return MIN(result, 0);
}

int journal_has_generation(struct storage *storage, const char *generation, struct sm_error *err)
{
    SM_AUTO_FREE char *current = nullptr;

    if (storage_get_text(storage, GENERATION_NAME, &current, err) < 0)
        return -1;
    return strcmp(current ? current : "", generation ? generation : "") == 0;
}

static int finish_generation(struct storage *storage, bool is_complete, struct sm_error *err)
{
    char generation[ENTRY_NAME_BYTES];

    if (make_unique_name(generation, sizeof generation, "") < 0)
        return sm_fail_errno(err, nullptr, "get random bytes");
    if (storage->put(storage, GENERATION_NAME, sm_bytes_of(generation), PART_PREFIX, err) < 0 ||
        storage->sync(storage, STATE_DIRECTORY, err) < 0 || storage->sync(storage, ".", err) < 0 ||
        (is_complete && storage->put(storage, SUCCESS_NAME, sm_bytes_of(""), "", err) < 0) ||
        storage->sync(storage, ".", err) < 0)
        return -1;
    return remove_durably(storage, MOVES_NAME, err);
}

/* The removals are forgotten before the first move, which may reuse a removed name. */
static int apply_journal(struct storage *storage, const struct journal *journal,
                         struct sm_error *err)
{
    struct replay replay = {storage, journal, false};

    storage->is_batched =
        storage_should_batch(storage, journal->removals.count + journal->moves.count / 2);
    if (remove_durably(storage, SUCCESS_NAME, err) < 0 ||
        storage_remove_leaves(storage, &journal->removals, err) < 0 ||
        storage->sync(storage, ".", err) < 0 || remove_durably(storage, REMOVALS_NAME, err) < 0 ||
        sm_parallel_for(storage->request_concurrency, journal->moves.count / 2, apply_move, &replay,
                        err) < 0 ||
        finish_generation(storage, !replay.has_lost_file, err) < 0)
        return -1;
    if (replay.has_lost_file)
        return sm_fail_in(err, ENOENT, storage->path,
                          "no " SUCCESS_NAME ", because a new part was removed before it was in "
                          "place; run the job again");
    return 0;
}

int journal_commit(struct storage *storage, const struct journal *journal, struct sm_error *err)
{
    if (store_names(storage, REMOVALS_NAME, &journal->removals, err) < 0 ||
        store_names(storage, MOVES_NAME, &journal->moves, err) < 0)
        return -1;
    return apply_journal(storage, journal, err);
}

/* A stored journal is data, and must not reach outside the directory. */
static int check_names(const struct storage *storage, const sm_string_list *names,
                       struct sm_error *err)
{
    for (size_t index = 0; index < names->count; index++) {
        const char *name = names->items[index];

        if (name[0] == '/' || starts_with(name, "../") || strstr(name, "/../"))
            return sm_fail_in(err, EBADMSG, storage->path, "%s is corrupt", MOVES_NAME);
    }
    return 0;
}

int journal_replay(struct storage *storage, bool takes_lock, struct sm_error *err)
{
    SM_CLEANUP(journal_free) struct journal journal = {};
    int result = takes_lock ? storage->exists(storage, MOVES_NAME, err) : 1;

    if (result <= 0 || (takes_lock && journal_lock(storage, err) < 0))
        return result ? -1 : 0;
    result = storage_get_strings(storage, MOVES_NAME, &journal.moves, err);
    if (result > 0 && (storage_get_strings(storage, REMOVALS_NAME, &journal.removals, err) < 0 ||
                       check_names(storage, &journal.removals, err) < 0 ||
                       check_names(storage, &journal.moves, err) < 0 ||
                       apply_journal(storage, &journal, err) < 0))
        result = -1;
    storage->is_batched = false;
    if (takes_lock)
        (void)flock(storage->staging_fd, LOCK_UN);
    return MIN(result, 0);
}
