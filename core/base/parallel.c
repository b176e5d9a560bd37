#include "base/parallel.h"

#include "base/buffer.h"

#include <pthread.h>
#include <stdatomic.h>

enum { MAX_WORKER_THREADS = 255 };

struct loop {
    int (*task)(void *context, size_t index, struct sm_error *err);
    void *context;
    atomic_size_t next;
    atomic_size_t end;    /* the count, or the lowest failed task */
    pthread_mutex_t lock; /* guards lowering `end`, and `err` */
    struct sm_error *err;
};

static void *run_worker(void *argument)
{
    struct loop *loop = argument;
    struct sm_error err;

    for (size_t index = loop->next++; index < loop->end; index = loop->next++) {
        if (loop->task(loop->context, index, &err) == 0)
            continue;
        pthread_mutex_lock(&loop->lock);
        if (index < loop->end) {
            loop->end = index;
            *loop->err = err;
        }
        pthread_mutex_unlock(&loop->lock);
    }
    return nullptr;
}

int sm_parallel_for(size_t threads, size_t count,
                    int (*task)(void *context, size_t index, struct sm_error *err), void *context,
                    struct sm_error *err)
{
    struct loop loop = {task, context, 0, count, PTHREAD_MUTEX_INITIALIZER, err};
    pthread_t workers[MAX_WORKER_THREADS];
    size_t started = 0;

    /* A thread that cannot start costs only speed. */
    while (started + 1 < MIN(threads, count) && started < MAX_WORKER_THREADS &&
           pthread_create(&workers[started], nullptr, run_worker, &loop) == 0)
        started++;
    run_worker(&loop);
    while (started)
        pthread_join(workers[--started], nullptr);
    return loop.end < count ? -1 : 0;
}
