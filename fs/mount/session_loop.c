/* Replaces libfuse's loop, which exits only after a signal handler or a further request, and no
 * request can be sent to a mount that is detached but busy. /dev/fuse is polled with EPOLLONESHOT,
 * so a request wakes one thread: the last to block, whose buffer is still in the CPU cache. */
#include "mount/session_loop.h"

#include "base/buffer.h"
#include "common/file_util.h"

#include <fcntl.h>
#include <linux/fuse.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/param.h>

enum {
    /* Exceeds a small machine's CPU count, as threads may block on disk I/O. Each owns a buffer. */
    MIN_THREADS = 8,
    MAX_THREADS = 32,
    STATX_OPCODE = 52,
    MEMORY_RETRY_MS = 10,
};

static int arm_device(const struct session_loop *loop, int operation)
{
    struct epoll_event event = {.events = EPOLLIN | EPOLLONESHOT, .data.u32 = false};
    return epoll_ctl(loop->epoll_fd, operation, fuse_session_fd(loop->session), &event);
}

/* Builds of libfuse 3.18 made without statx never answer that request, and its caller cannot even
 * be killed. An unknown opcode gets ENOSYS, after which the kernel uses `getattr`. */
static void dispatch_request(const struct session_loop *loop, const struct fuse_buf *message)
{
    struct fuse_in_header *header = message->mem;
    if (header->opcode == STATX_OPCODE)
        header->opcode = 0;
    fuse_session_process_buf(loop->session, message);
}

/* Returns false once there will be no more requests. */
static bool receive_request(const struct session_loop *loop, struct fuse_buf *message)
{
    struct epoll_event event;
    if (epoll_wait(loop->epoll_fd, &event, 1, -1) < 0)
        return errno == EINTR;
    bool is_stopping = event.data.u32;
    if (is_stopping)
        return false;
    int size = fuse_session_receive_buf(loop->session, message);
    if (size == -ENOMEM) /* for the thread's first buffer; the request is still in the kernel */
        poll(nullptr, 0, MEMORY_RETRY_MS);
    else if (size <= 0 && size != -EAGAIN && size != -EINTR)
        return false;
    bool armed = arm_device(loop, EPOLL_CTL_MOD) == 0;
    if (size > 0)
        dispatch_request(loop, message);
    return armed;
}

static void *run_session_thread(void *context)
{
    const struct session_loop *loop = context;
    struct fuse_buf message = {};
    while (receive_request(loop, &message))
        continue;
    eventfd_write(loop->stop_fd, 1);
    free(message.mem);
    return nullptr;
}

static int reply_to_init(struct filesystem *filesystem, struct sm_error *err)
{
    struct fuse_buf message = {};
    if (fuse_session_receive_buf(filesystem->session, &message) > 0)
        fuse_session_process_buf(filesystem->session, &message);
    free(message.mem);
    return filesystem->is_negotiated ? 0 : sm_fail(err, EIO, "cannot start the FUSE session");
}

int session_loop_start(struct session_loop *loop, struct filesystem *filesystem,
                       struct sm_error *err)
{
    struct epoll_event stop_event = {.events = EPOLLIN, .data.u32 = true};
    loop->session = filesystem->session;
    if (reply_to_init(filesystem, err) < 0)
        return -1;
    loop->stop_fd = eventfd(0, EFD_CLOEXEC);
    loop->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    if (loop->stop_fd < 0 || loop->epoll_fd < 0 ||
        fcntl(fuse_session_fd(loop->session), F_SETFL, O_NONBLOCK) < 0 ||
        epoll_ctl(loop->epoll_fd, EPOLL_CTL_ADD, loop->stop_fd, &stop_event) < 0 ||
        arm_device(loop, EPOLL_CTL_ADD) < 0)
        return sm_fail_errno(err, nullptr, "wait for requests");
    size_t cpu_count = sm_get_usable_cpu_count();
    size_t count = MIN(MAX(cpu_count, MIN_THREADS), MAX_THREADS);
    filesystem->inline_read_slots = (int)count - 1;
    while (loop->threads.count < count)
        if (thread_group_add(&loop->threads, run_session_thread, loop, err) < 0)
            return -1;
    return 0;
}

void session_loop_stop(struct session_loop *loop)
{
    if (loop->stop_fd >= 0)
        eventfd_write(loop->stop_fd, 1);
    thread_group_join(&loop->threads);
    close_if_open(&loop->stop_fd);
    close_if_open(&loop->epoll_fd);
}
