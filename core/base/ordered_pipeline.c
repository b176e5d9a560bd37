#include "base/ordered_pipeline.h"

#include "base/buffer.h"
#include "base/parallel.h"

#include <pthread.h>

struct sm_pipeline {
    const struct sm_pipeline_ops *ops;
    const void *initial_worker;

    pthread_mutex_t take_lock; /* guards the next two fields, and is held during `take_task` */
    uint64_t task_count;
    bool is_exhausted;

    pthread_mutex_t turn_lock; /* guards writes to the fields below */
    pthread_cond_t turn_changed;
    uint64_t turn_index;
    _Atomic uint64_t failed_index; /* the lowest, or UINT64_MAX */
    struct sm_error *err;          /* of that task */
};

bool sm_pipeline_await_turn(struct sm_pipeline_task task)
{
    struct sm_pipeline *pipeline = task.pipeline;

    pthread_mutex_lock(&pipeline->turn_lock);
    while (pipeline->turn_index < task.index && pipeline->failed_index > task.index)
        pthread_cond_wait(&pipeline->turn_changed, &pipeline->turn_lock);
    pthread_mutex_unlock(&pipeline->turn_lock);
    return pipeline->failed_index > task.index;
}

void sm_pipeline_end_turn(struct sm_pipeline_task task)
{
    if (!sm_pipeline_await_turn(task))
        return;
    pthread_mutex_lock(&task.pipeline->turn_lock);
    task.pipeline->turn_index++;
    pthread_cond_broadcast(&task.pipeline->turn_changed);
    pthread_mutex_unlock(&task.pipeline->turn_lock);
}

static void record_failure(struct sm_pipeline *pipeline, uint64_t index, const struct sm_error *err)
{
    pthread_mutex_lock(&pipeline->turn_lock);
    if (index < pipeline->failed_index) {
        pipeline->failed_index = index;
        *pipeline->err = *err;
    }
    pthread_cond_broadcast(&pipeline->turn_changed);
    pthread_mutex_unlock(&pipeline->turn_lock);
}

static int run_worker(void *context, size_t, struct sm_error *err)
{
    struct sm_pipeline *pipeline = context;
    const struct sm_pipeline_ops *ops = pipeline->ops;
    SM_AUTO_FREE void *worker = sm_new(1, ops->worker_size, err);

    if (!worker)
        return -1;
    memcpy(worker, pipeline->initial_worker, ops->worker_size);
    for (int taken = 1; taken > 0;) {
        pthread_mutex_lock(&pipeline->take_lock);
        struct sm_pipeline_task task = {pipeline, pipeline->task_count++};
        bool is_stopped = pipeline->is_exhausted || pipeline->failed_index != UINT64_MAX;
        taken = is_stopped ? 0 : ops->take_task(worker, err);
        pipeline->is_exhausted = taken <= 0;
        pthread_mutex_unlock(&pipeline->take_lock);
        if (taken < 0 || (taken > 0 && ops->process_task(worker, task, err) < 0))
            record_failure(pipeline, task.index, err);
    }
    ops->free_worker(worker);
    return 0;
}

int sm_pipeline_run(size_t thread_count, const struct sm_pipeline_ops *ops,
                    const void *initial_worker, struct sm_error *err)
{
    struct sm_error task_error;
    struct sm_pipeline pipeline = {.ops = ops,
                                   .initial_worker = initial_worker,
                                   .take_lock = PTHREAD_MUTEX_INITIALIZER,
                                   .turn_lock = PTHREAD_MUTEX_INITIALIZER,
                                   .turn_changed = PTHREAD_COND_INITIALIZER,
                                   .failed_index = UINT64_MAX,
                                   .err = &task_error};
    int result = sm_parallel_for(thread_count, thread_count, run_worker, &pipeline, err);

    if (pipeline.failed_index == UINT64_MAX)
        return result;
    return sm_fail_with(err, &task_error);
}
