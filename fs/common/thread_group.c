#include "common/thread_group.h"

#include "base/buffer.h"
#include "base/thread.h"

#include <unistd.h>

/* Descriptors 0 to 2, those of a mount and of a run, and that of an index being written. */
enum { FIXED_DESCRIPTORS = 16 };

int thread_group_add(struct thread_group *threads, void *(*run)(void *), void *argument,
                     struct sm_error *err)
{
    pthread_t *ids = reallocarray(threads->ids, threads->count + 1, sizeof *ids);
    if (!ids)
        return sm_fail_errno(err, nullptr, "start a thread");
    threads->ids = ids;

    errno = sm_thread_start(&ids[threads->count], run, argument);
    if (errno != 0)
        return sm_fail_errno(err, nullptr, "start a thread");
    threads->count++;
    return 0;
}

void thread_group_join(struct thread_group *threads)
{
    for (size_t i = 0; i < threads->count; i++)
        pthread_join(threads->ids[i], nullptr);
    free(threads->ids);
    *threads = (struct thread_group){};
}

size_t get_thread_limit_for_descriptors(size_t descriptors_each)
{
    size_t limit = (size_t)sysconf(_SC_OPEN_MAX);
    size_t reserved = FIXED_DESCRIPTORS + limit / 8; /* the engine keeps that many sources open */
    return limit < reserved + descriptors_each ? 1 : (limit - reserved) / descriptors_each;
}
