#include "run/default_splits.h"

#include "base/clock.h"
#include "common/message.h"

#include <poll.h>
#include <stdio.h>
#include <unistd.h>

enum {
    MIN_PARALLEL_BYTES = 8 << 20, /* the stored size below which more workers usually save little */
    SLOW_COMMAND_MS = 2000, /* after which idle workers are reported, however small the input */
};

/* Returns true if `plan` is a whole job that could be divided into more splits, up to
 * `worker_count`. */
static bool has_idle_workers(const struct sm_plan *plan, size_t worker_count)
{
    struct sm_plan_info info = get_plan_info(plan);

    if (info.split_total >= worker_count || info.split_count != info.split_total || info.has_keys ||
        sm_plan_is_streamed(plan) || sm_plan_is_round_robin(plan) ||
        (info.is_reordered && sm_plan_has_directories(plan)))
        return false;
    for (size_t file = 0; file < info.file_count; file++)
        if (get_file_info(plan, file).is_whole)
            return false;
    return true;
}

static void report_idle_workers(const struct sm_plan *plan, size_t worker_count)
{
    size_t split_count = get_plan_info(plan).split_total;

    print_message("only %zu split%s for %zu workers; split with -n %zu to keep them all busy",
                  split_count, get_plural_suffix(split_count), worker_count, worker_count);
}

/* A split that holds none of a file's row groups has no bytes. */
static size_t count_nonempty_splits(struct sm_plan *plan)
{
    struct split_iterator splits = ITERATE_SPLITS(plan);
    size_t count = 0;

    for (struct split split; next_split(&splits, &split);)
        count += split.info.stored_size > 0;
    return count;
}

/* -n would put several files in one split, which then has no {#name}, and which a command that was
 * written for the default splits does not expect. So several files are divided by size. Returns
 * `plan` if dividing fails or gives no more splits. */
static struct sm_plan *divide_plan(struct default_splits *defaults, const char *group_by,
                                   struct sm_plan *plan)
{
    struct sm_plan_info info = get_plan_info(plan);
    bool is_one_file = info.file_count == info.mate_count;
    struct sm_error err;
    struct sm_options *options = sm_options_new(&err);
    struct sm_plan *divided = nullptr;
    char value[24];

    (void)snprintf(
        value, sizeof value, is_one_file ? "%" PRIu64 : "%" PRIu64 "K",
        is_one_file ? defaults->worker_count
                    : howmany(info.stored_size / info.mate_count, defaults->worker_count * SM_KIB));
    if (options &&
        sm_options_set(options, is_one_file ? "splits" : "split-size", value, &err) == 0 &&
        (!group_by || sm_options_set(options, "group-by", group_by, &err) == 0))
        divided = sm_dataset_plan(sm_plan_dataset(plan), options, &err);
    sm_options_free(options);
    if (count_nonempty_splits(divided) <= info.split_total) {
        sm_plan_close(divided);
        return plan;
    }
    (void)snprintf(defaults->option, sizeof defaults->option, "-%c %s", is_one_file ? 'n' : 's',
                   value);
    return divided;
}

struct sm_plan *default_splits_choose_plan(struct default_splits *defaults,
                                           const struct run_settings *settings,
                                           struct sm_plan *plan)
{
    struct sm_plan_info info = get_plan_info(plan);

    if (!settings->command || !has_idle_workers(plan, defaults->worker_count))
        return plan;
    bool is_large = info.stored_size >= MIN_PARALLEL_BYTES;
    bool may_divide = is_large && settings->has_default_splits;
    struct sm_plan *chosen = may_divide ? divide_plan(defaults, settings->group_by, plan) : plan;

    if (settings->quiet)
        return chosen;
    if (chosen != plan)
        print_message(
            "only %zu split%s for %zu workers, so using %s; -j 1 keeps the default splits",
            info.split_total, get_plural_suffix(info.split_total), defaults->worker_count,
            defaults->option);
    else if (may_divide)
        print_message("only %zu split%s for %zu workers, and the input cannot be divided further",
                      info.split_total, get_plural_suffix(info.split_total),
                      defaults->worker_count);
    else if (is_large)
        report_idle_workers(plan, defaults->worker_count);
    else
        defaults->report_ms = sm_get_monotonic_ms() + SLOW_COMMAND_MS;
    return chosen;
}

/* The caller handles signals, so it must not block on a full pipe. */
void default_splits_report_if_due(struct default_splits *defaults, const struct sm_plan *plan)
{
    if (defaults->report_ms && sm_get_monotonic_ms() >= defaults->report_ms &&
        poll(&(struct pollfd){STDERR_FILENO, POLLOUT, 0}, 1, 0) > 0) {
        defaults->report_ms = 0;
        report_idle_workers(plan, defaults->worker_count);
    }
}
