/* A thread pool for tasks that may block, so that the session threads stay available. */
#pragma once

#include "mount/task.h"

/* Creates a queue for an input of `source_count` files. Returns an object to release with free()
 * after work_queue_drain(), or null with `err` filled. */
struct work_queue *work_queue_new(size_t source_count, struct sm_error *err);

/* Takes ownership of `task`, and runs and ends it on a worker; if it cannot be queued, ends it with
 * an error. A task without a request runs only while a CPU is idle. */
void work_queue_add(struct task *task);

/* Rejects new tasks and waits for the queued ones; cancel the plan first. Accepts null. */
void work_queue_drain(struct work_queue *queue);
