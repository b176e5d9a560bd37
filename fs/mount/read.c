#include "mount/read.h"

#include "base/buffer.h"
#include "mount/stat_ahead.h"
#include "mount/work_queue.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/sysmacros.h>

enum {
    /* Large enough to amortize a request's round trip, and small enough that the buffer stays in
     * the CPU cache between the daemon's copy and the kernel's. */
    REQUEST_BYTES = 256 << 10,
    READ_AHEAD_BYTES = 8 * REQUEST_BYTES,
    /* Read-ahead stops for the whole mount once this many requests are pending, and slow files can
     * have many. A pending request costs about 100 bytes. */
    BACKGROUND_REQUESTS = 4096,
    PAGE_BYTES = 4096,
};

/* The reply buffer of each thread, freed at thread exit by the destructor of `buffer_key`. */
static _Thread_local struct {
    char *data;
    size_t capacity;
    size_t size;
} buffer;

static pthread_key_t buffer_key;

static void make_buffer_key()
{
    pthread_key_create(&buffer_key, free);
}

void handle_init(void *filesystem, struct fuse_conn_info *connection)
{
    ((struct filesystem *)filesystem)->is_negotiated = true;
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_buffer_key);
    connection->max_write = REQUEST_BYTES; /* libfuse derives the size of reads from it too */
    connection->want &= ~(unsigned)FUSE_CAP_ASYNC_DIO; /* which no signal can interrupt */
    connection->max_background = BACKGROUND_REQUESTS;
    connection->congestion_threshold = BACKGROUND_REQUESTS / 4 * 3;
}

/* The FUSE protocol can only lower the kernel's default of 128 KiB. The sysfs setting affects only
 * this mount and disappears with it, but only root can write it. */
void set_kernel_readahead(dev_t device)
{
    char path[64];
    snprintf(path, sizeof path, "/sys/class/bdi/%u:%u/read_ahead_kb", major(device), minor(device));
    FILE *setting = fopen(path, "we");
    if (!setting)
        return;
    fprintf(setting, "%d\n", READ_AHEAD_BYTES >> 10);
    fclose(setting);
}

static int reserve_buffer(size_t size, struct sm_error *err)
{
    if (size <= buffer.capacity)
        return 0;
    size_t capacity = howmany(MAX(size, REQUEST_BYTES), PAGE_BYTES) * PAGE_BYTES;
    char *data = aligned_alloc(PAGE_BYTES, capacity);
    if (!data || pthread_setspecific(buffer_key, data) != 0) {
        free(data);
        return sm_fail_memory(err);
    }
    free(buffer.data);
    buffer.data = data;
    buffer.capacity = capacity;
    return 0;
}

/* The kernel treats a short reply as end of file and truncates its cached size, so the reply must
 * be complete or an error. */
static int fill_buffer(const struct task *task, struct sm_error *err)
{
    int64_t file_size = sm_view_size(task->file->view, err);
    if (file_size < 0 || reserve_buffer(task->size, err) < 0)
        return -1;
    uint64_t offset = MIN(task->offset, (uint64_t)file_size);
    buffer.size = (size_t)MIN(task->size, (uint64_t)file_size - offset);
    ssize_t count = sm_view_read(task->file->view, buffer.data, buffer.size, offset, err);
    if (count < 0)
        return -1;
    if ((size_t)count != buffer.size)
        return sm_fail(err, EIO, "got %zd of %zu bytes at byte %" PRIu64, count, buffer.size,
                       offset);
    return 0;
}

static void send_buffer(const struct task *task)
{
    fuse_reply_buf(task->request, buffer.data, buffer.size);
}

void handle_read(fuse_req_t request, fuse_ino_t id, size_t size, off_t offset,
                 struct fuse_file_info *)
{
    static const struct task_type type = {
        .action = "read", .work = fill_buffer, .reply = send_buffer};
    struct task task;
    if (!task_begin(&task, &type, fuse_req_userdata(request), request, id))
        return;
    task.offset = (uint64_t)offset;
    task.size = size;
    stat_ahead_record_read(&task);

    /* A read that needs no decoding bypasses the queue, unless stalled storage could then block
     * every session thread. The count is restored before the reply, as the woken reader may preempt
     * this thread. */
    struct sm_error err;
    atomic_int *slots = &task.filesystem->inline_read_slots;
    bool is_inline = atomic_fetch_sub(slots, 1) > 0 && sm_view_is_direct(task.file->view);
    int result = is_inline ? fill_buffer(&task, &err) : 0;
    atomic_fetch_add(slots, 1);
    if (is_inline)
        task_end(&task, result < 0 ? &err : nullptr);
    else
        work_queue_add(&task);
}
