#include "base/once.h"

int sm_once(struct sm_once *once, int (*fill)(void *context, struct sm_error *err), void *context,
            struct sm_error *err)
{
    if (once->done)
        return 0;

    pthread_mutex_lock(&once->lock);
    while (once->running)
        pthread_cond_wait(&once->finished, &once->lock);
    bool mine = once->running = !once->done;
    pthread_mutex_unlock(&once->lock);
    if (!mine)
        return 0;

    int result = fill(context, err);

    pthread_mutex_lock(&once->lock);
    once->done = result == 0;
    once->running = false;
    pthread_cond_broadcast(&once->finished);
    pthread_mutex_unlock(&once->lock);
    return result;
}
