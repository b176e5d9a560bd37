#include "run/failure_log.h"

#include "base/lock_guard.h"
#include "common/message.h"

enum { MIN_SAMPLE_SIZE = 4, MAX_LIST_BYTES = 400 };

void failure_log_init(struct failure_log *log, size_t worker_count, bool may_stop)
{
    *log = (struct failure_log){.sample_size = MAX(worker_count, MIN_SAMPLE_SIZE),
                                .is_uniform = may_stop,
                                .lock = PTHREAD_MUTEX_INITIALIZER};
}

void failure_log_free(struct failure_log *log)
{
    sm_string_list_free(&log->deferred_messages);
    free(log->indexes.items);
}

void failure_log_flush(struct failure_log *log)
{
    SM_CLEANUP(sm_string_list_free) sm_string_list messages = {};

    if (!log->is_uniform)
        return;
    pthread_mutex_lock(&log->lock);
    log->is_uniform = false;
    if (!log->is_systematic) {
        messages = log->deferred_messages;
        log->deferred_messages = (sm_string_list){};
    }
    pthread_mutex_unlock(&log->lock);
    for (size_t index = 0; index < messages.count; index++)
        print_message("%s", messages.items[index]);
}

ssize_t failure_log_add(struct failure_log *log, const struct split *split,
                        const struct sm_error *cause, const char *message, struct sm_error *err)
{
    pthread_mutex_lock(&log->lock);
    bool is_first = log->indexes.count == 0;

    if (is_first && cause)
        log->first_cause = *cause;
    bool is_uniform =
        log->is_uniform && cause && strcmp(cause->message, log->first_cause.message) == 0;
    bool is_deferred =
        is_uniform && !is_first && sm_string_list_add(&log->deferred_messages, message, err) == 0;
    ssize_t failure_count =
        SM_PUSH(log->indexes, err, split->index) < 0 ? -1 : (ssize_t)log->indexes.count;

    if (is_uniform && split->sequence < log->sample_size &&
        ++log->leading_count == log->sample_size)
        log->is_systematic = true;
    pthread_mutex_unlock(&log->lock);
    if (!is_uniform)
        failure_log_flush(log);
    if (!is_deferred)
        print_message("%s", message);
    return failure_count;
}

static int compare_indexes(const void *a, const void *b)
{
    return (*(const size_t *)a > *(const size_t *)b) - (*(const size_t *)a < *(const size_t *)b);
}

size_t failure_log_list(struct failure_log *log, struct sm_buffer *list)
{
    SM_LOCK_GUARD(&log->lock);
    size_t *indexes = log->indexes.items;
    size_t count = log->indexes.count;
    size_t next = 0;

    SM_SORT(log->indexes, compare_indexes);
    while (next < count && list->size < MAX_LIST_BYTES) {
        size_t first = indexes[next++];

        while (next < count && indexes[next] == indexes[next - 1] + 1)
            next++;
        sm_buffer_printf(list, "%s%zu", first == indexes[0] ? "" : ",", first);
        if (indexes[next - 1] > first)
            sm_buffer_printf(list, "-%zu", indexes[next - 1]);
    }
    if (next < count)
        sm_buffer_printf(list, ",...");
    return count;
}
