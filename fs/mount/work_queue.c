/* Workers are started on demand, since most of them block on disk I/O or on a scan of a compressed
 * file. One input file may occupy a quarter of them, so a slow file stalls no other, and each tree
 * being planned gets one more. The tasks of one view run serially in FIFO order, because a decoder
 * is fastest on sequential reads. A monitor thread replies EINTR to interrupted callers; a task
 * that has started runs to completion, for later requests. */
#include "mount/work_queue.h"

#include "base/buffer.h"
#include "base/clock.h"
#include "base/lock_guard.h"
#include "common/thread_group.h"
#include "mount/caller.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/queue.h>
#include <unistd.h>

enum {
    MIN_WORKERS_PER_SOURCE = 16,
    MAX_SATURATED_SOURCES = 4,
    DESCRIPTORS_PER_WORKER = 3, /* a source, its index, and the index's build lock */
    POLL_INTERVAL_MS = 20,
};

struct entry {
    TAILQ_ENTRY(entry) link;
    struct task task;
    size_t source;      /* the first input file that it reads */
    bool *busy_flag;    /* the flag that serializes tasks on its view or tree; may be null */
    bool prepares_tree; /* it builds a plan or hierarchy, so `busy_flag` is the tree's flag */
    bool started;
};

TAILQ_HEAD(entries, entry);

struct work_queue {
    size_t source_count;
    size_t cpu_count;
    size_t workers_per_source;
    struct thread_group monitor;

    pthread_mutex_t lock;       /* guards the fields below, and each entry's `request` */
    pthread_cond_t has_work;    /* `wakeups` was incremented, or draining began */
    pthread_cond_t has_entries; /* the first entry arrived, or draining began */
    pthread_cond_t drain_began;
    struct entries entries; /* waiting and started, oldest first */
    struct thread_group workers;
    size_t idle_count;
    size_t wakeups; /* idle workers that were signalled and have not yet woken */
    bool draining;
    size_t running_total; /* running entries, excluding those that prepare a tree */
    /* The same by input file; the last element is for entries without one. */
    uint32_t running_counts[];
};

static size_t get_worker_limit(const struct work_queue *queue)
{
    return queue->workers_per_source * MAX_SATURATED_SOURCES;
}

static bool can_start(const struct work_queue *queue, const struct entry *entry)
{
    if (entry->started || (entry->busy_flag && *entry->busy_flag))
        return false;
    size_t limit = entry->task.request ? get_worker_limit(queue)
                                       : MIN(queue->cpu_count, queue->workers_per_source);
    return entry->prepares_tree ||
           (queue->running_counts[entry->source] < queue->workers_per_source &&
            queue->running_total < limit);
}

static struct entry *find_runnable_entry(const struct work_queue *queue)
{
    struct entry *entry = TAILQ_FIRST(&queue->entries);
    while (entry && !can_start(queue, entry))
        entry = TAILQ_NEXT(entry, link);
    return entry;
}

static void set_started(struct work_queue *queue, struct entry *entry, bool started)
{
    entry->started = started;
    if (entry->busy_flag)
        *entry->busy_flag = started;
    if (!entry->prepares_tree) {
        queue->running_counts[entry->source] += started ? 1 : UINT32_MAX;
        queue->running_total += started ? 1 : SIZE_MAX;
    }
}

/* Moves `done`, and the queued entries that share its result, to `finished`. */
static void collect_finished(struct work_queue *queue, struct entry *done, struct entries *finished)
{
    const struct task *task = &done->task;
    TAILQ_REMOVE(&queue->entries, done, link);
    TAILQ_INSERT_TAIL(finished, done, link);
    if (!task->type->shares_result || task->caller)
        return;
    for (struct entry *entry = TAILQ_FIRST(&queue->entries), *next; entry; entry = next) {
        next = TAILQ_NEXT(entry, link);
        if (entry->task.id == task->id && entry->task.type == task->type && !entry->task.caller) {
            TAILQ_REMOVE(&queue->entries, entry, link);
            TAILQ_INSERT_TAIL(finished, entry, link);
        }
    }
}

static void end_entries(struct entries *entries, const struct sm_error *failure)
{
    for (struct entry *entry = TAILQ_FIRST(entries), *next; entry; entry = next) {
        next = TAILQ_NEXT(entry, link);
        task_end(&entry->task, failure);
        free(entry);
    }
}

/* The caller holds the lock, which is released while the task runs and while it replies. */
static void run_entry(struct work_queue *queue, struct entry *entry)
{
    set_started(queue, entry, true);
    pthread_mutex_unlock(&queue->lock);
    struct sm_error err;
    int result = entry->task.type->work(&entry->task, &err);

    struct entries finished = TAILQ_HEAD_INITIALIZER(finished);
    pthread_mutex_lock(&queue->lock);
    set_started(queue, entry, false);
    collect_finished(queue, entry, &finished);
    pthread_mutex_unlock(&queue->lock);
    end_entries(&finished, result < 0 ? &err : nullptr);
    pthread_mutex_lock(&queue->lock);
}

static void wait_for_work(struct work_queue *queue)
{
    queue->idle_count++;
    while (queue->wakeups == 0 && !queue->draining)
        pthread_cond_wait(&queue->has_work, &queue->lock);
    if (queue->wakeups > 0)
        queue->wakeups--;
    queue->idle_count--;
}

/* An entry that cannot start is blocked by a running one, whose worker rescans the queue
 * afterwards. */
static void *run_worker(void *argument)
{
    struct work_queue *queue = argument;
    SM_LOCK_GUARD(&queue->lock);
    for (;;) {
        struct entry *entry = find_runnable_entry(queue);
        if (entry)
            run_entry(queue, entry);
        else if (queue->draining)
            return nullptr;
        else
            wait_for_work(queue);
    }
}

/* Wakes an idle worker or starts a new one. Fails only if there is no worker at all. */
static int wake_worker(struct work_queue *queue, struct sm_error *err)
{
    if (queue->idle_count > queue->wakeups) {
        queue->wakeups++;
        pthread_cond_signal(&queue->has_work);
        return 0;
    }
    if (queue->workers.count < get_worker_limit(queue) + MAX_TREES + 1)
        (void)thread_group_add(&queue->workers, run_worker, queue, err);
    return queue->workers.count > 0 ? 0 : -1;
}

static int enqueue_entry(struct work_queue *queue, struct entry *entry, struct sm_error *err)
{
    SM_LOCK_GUARD(&queue->lock);
    if (queue->draining)
        return sm_fail(err, ECANCELED, "the mount is shutting down");
    if (can_start(queue, entry) && wake_worker(queue, err) < 0)
        return -1;
    if (TAILQ_EMPTY(&queue->entries))
        pthread_cond_signal(&queue->has_entries);
    TAILQ_INSERT_TAIL(&queue->entries, entry, link);
    return 0;
}

static int add_entry(struct work_queue *queue, const struct task *task, struct sm_error *err)
{
    /* If a source is replaced by a symbolic link into the mount, a thread of this process sends a
     * request. Queuing it behind that thread's own task would deadlock. */
    if (task->request && tgkill(getpid(), fuse_req_ctx(task->request)->pid, 0) == 0)
        return sm_fail(err, ESTALE, "the path of an input file now leads into the mount");
    struct entry *entry = sm_new(1, sizeof *entry, err);
    if (!entry)
        return -1;
    *entry = (struct entry){.task = *task, .source = queue->source_count};
    entry->prepares_tree = !tree_is_ready(task->tree, task->node);
    if (entry->prepares_tree)
        entry->busy_flag = &task->tree->is_busy;
    else if (task->file)
        entry->busy_flag = &task->file->is_busy;
    if (task->file && !node_is_report(task->node) && task->node.kind != SM_VIEW_INFO)
        entry->source = tree_get_source(task->tree, task->node, 0);
    if (enqueue_entry(queue, entry, err) == 0)
        return 0;
    free(entry);
    return -1;
}

void work_queue_add(struct task *task)
{
    struct sm_error err;
    if (add_entry(task->filesystem->queue, task, &err) < 0)
        task_end(task, &err);
}

/* Replies EINTR to callers that are terminating. The kernel reports only a caller's first signal,
 * which may be non-fatal, so pending signals are rechecked on every call. The caller holds the
 * lock, which is released temporarily. */
static void cancel_interrupted(struct work_queue *queue)
{
    struct entries dropped = TAILQ_HEAD_INITIALIZER(dropped);
    for (struct entry *entry = TAILQ_FIRST(&queue->entries), *next; entry; entry = next) {
        next = TAILQ_NEXT(entry, link);
        fuse_req_t request = entry->task.request;
        if (!request || !fuse_req_interrupted(request) ||
            !caller_is_terminating(fuse_req_ctx(request)->pid))
            continue;
        fuse_reply_err(request, EINTR);
        entry->task.request = nullptr;
        if (!entry->started) {
            TAILQ_REMOVE(&queue->entries, entry, link);
            TAILQ_INSERT_TAIL(&dropped, entry, link);
        }
    }
    pthread_mutex_unlock(&queue->lock);
    end_entries(&dropped, nullptr);
    pthread_mutex_lock(&queue->lock);
}

static void *monitor_interrupts(void *argument)
{
    struct work_queue *queue = argument;
    SM_LOCK_GUARD(&queue->lock);
    while (!queue->draining) {
        while (TAILQ_EMPTY(&queue->entries) && !queue->draining)
            pthread_cond_wait(&queue->has_entries, &queue->lock);
        if (!queue->draining)
            sm_cond_wait_ms(&queue->drain_began, &queue->lock, POLL_INTERVAL_MS);
        cancel_interrupted(queue);
    }
    return nullptr;
}

struct work_queue *work_queue_new(size_t source_count, struct sm_error *err)
{
    struct work_queue *queue =
        sm_new(1, sizeof *queue + (source_count + 1) * sizeof queue->running_counts[0], err);
    if (!queue)
        return nullptr;
    size_t cpu_count = sm_get_usable_cpu_count();
    *queue = (struct work_queue){
        .source_count = source_count,
        .cpu_count = cpu_count,
        .workers_per_source = MIN(MAX(cpu_count, MIN_WORKERS_PER_SOURCE),
                                  get_thread_limit_for_descriptors((size_t)DESCRIPTORS_PER_WORKER *
                                                                   MAX_SATURATED_SOURCES)),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .has_work = PTHREAD_COND_INITIALIZER,
        .has_entries = PTHREAD_COND_INITIALIZER,
        .drain_began = PTHREAD_COND_INITIALIZER,
        .entries = TAILQ_HEAD_INITIALIZER(queue->entries),
    };
    if (thread_group_add(&queue->monitor, monitor_interrupts, queue, err) == 0)
        return queue;
    free(queue);
    return nullptr;
}

void work_queue_drain(struct work_queue *queue)
{
    if (!queue)
        return;
    pthread_mutex_lock(&queue->lock);
    queue->draining = true;
    pthread_cond_broadcast(&queue->has_work);
    pthread_cond_signal(&queue->has_entries);
    pthread_cond_signal(&queue->drain_began);
    pthread_mutex_unlock(&queue->lock);
    thread_group_join(&queue->workers);
    thread_group_join(&queue->monitor);
}
