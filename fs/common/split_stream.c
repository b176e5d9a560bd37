#include "common/split_stream.h"

#include "base/buffer.h"
#include "base/lock_guard.h"
#include "common/thread_group.h"

struct split_stream {
    struct sm_plan *plan;
    struct thread_group thread;
    pthread_mutex_t lock;    /* guards the fields below */
    pthread_cond_t is_ready; /* `next` is set, or there will be none */
    pthread_cond_t is_taken; /* `next` is null, or the stream is stopped */
    struct sm_plan *next;
    size_t taken_count;
    int read_result; /* of the last sm_plan_next_split */
    struct sm_error error;
    bool is_stopped;
};

static void *read_splits(void *context)
{
    struct split_stream *stream = context;

    for (bool has_more = true; has_more;) {
        struct sm_plan *plan = nullptr;
        struct sm_error err = {};
        int result = sm_plan_next_split(stream->plan, &plan, &err);

        SM_LOCK_GUARD(&stream->lock);
        stream->next = plan;
        if (!stream->is_stopped)
            stream->read_result = result;
        if (result > 0) {
            pthread_cond_signal(&stream->is_ready);
        } else {
            stream->error = err;
            pthread_cond_broadcast(&stream->is_ready);
        }
        while (stream->next && !stream->is_stopped)
            pthread_cond_wait(&stream->is_taken, &stream->lock);
        has_more = result > 0 && !stream->is_stopped;
    }
    return nullptr;
}

struct split_stream *split_stream_start(struct sm_plan *plan, struct sm_error *err)
{
    struct split_stream *stream = sm_new(1, sizeof *stream, err);

    if (!stream)
        return nullptr;
    *stream = (struct split_stream){.plan = plan,
                                    .lock = PTHREAD_MUTEX_INITIALIZER,
                                    .is_ready = PTHREAD_COND_INITIALIZER,
                                    .is_taken = PTHREAD_COND_INITIALIZER,
                                    .read_result = 1};
    if (thread_group_add(&stream->thread, read_splits, stream, err) == 0)
        return stream;
    split_stream_free(stream);
    return nullptr;
}

struct sm_plan *split_stream_take(struct split_stream *stream)
{
    SM_LOCK_GUARD(&stream->lock);
    while (!stream->next && stream->read_result > 0 && !stream->is_stopped)
        pthread_cond_wait(&stream->is_ready, &stream->lock);
    struct sm_plan *plan = stream->is_stopped ? nullptr : stream->next;

    if (plan) {
        stream->next = nullptr;
        stream->taken_count++;
        pthread_cond_signal(&stream->is_taken);
    }
    return plan;
}

void split_stream_stop(struct split_stream *stream)
{
    SM_LOCK_GUARD(&stream->lock);
    stream->is_stopped = true;
    pthread_cond_broadcast(&stream->is_ready);
    pthread_cond_signal(&stream->is_taken);
}

int split_stream_get_result(struct split_stream *stream, size_t *split_count, struct sm_error *err)
{
    SM_LOCK_GUARD(&stream->lock);
    *split_count = stream->taken_count;
    *err = stream->error;
    return stream->read_result < 0 ? -1 : stream->read_result == 0;
}

void split_stream_free(struct split_stream *stream)
{
    if (!stream)
        return;
    split_stream_stop(stream);
    sm_plan_cancel(stream->plan);
    thread_group_join(&stream->thread);
    sm_plan_close(stream->next);
    free(stream);
}
