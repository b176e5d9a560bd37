#include "remote_source/download_pipe.h"

#include "base/thread.h"
#include "base/url.h"
#include "base/writer.h"

#include <fcntl.h>
#include <unistd.h>

struct download {
    struct sm_store *store;
    int write_fd;
    pthread_t thread;
    atomic_bool cancelled;
    int result;
    struct sm_error error;
    char url[];
};

static void *run_download(void *context)
{
    struct download *download = context;
    struct sm_http_request request = {.url = download->url,
                                      .writer = {sm_write_to_descriptor, &download->write_fd},
                                      .cancelled = &download->cancelled};

    download->result = sm_remote_send_request(download->store, &request, nullptr, &download->error);
    close(download->write_fd);
    return nullptr;
}

static int finish_download(void *context, bool is_at_end, struct sm_error *err)
{
    struct download *download = context;

    download->cancelled = true;
    pthread_join(download->thread, nullptr);
    int result = is_at_end ? download->result : 0;
    if (result < 0)
        *err = download->error;
    free(download);
    return result;
}

struct sm_pipe *sm_download_pipe_open(struct sm_store *store, const char *url, struct sm_error *err)
{
    const char *path = SM_REDACTED(url);
    int fds[2];

    if (pipe2(fds, O_CLOEXEC) < 0) {
        sm_error_from_errno(err, path, "create a pipe");
        return nullptr;
    }
    struct sm_pipe *pipe = sm_pipe_new(fds[0], path, path, err);
    struct download *download = pipe ? sm_new(1, sizeof *download + strlen(url) + 1, err) : nullptr;
    if (download) {
        download->store = store;
        download->write_fd = fds[1];
        memcpy(download->url, url, strlen(url) + 1);
        errno = sm_thread_start(&download->thread, run_download, download);
        if (!errno) {
            pipe->finish = finish_download;
            pipe->context = download;
            return pipe;
        }
        sm_error_from_errno(err, path, "start a thread");
    }
    close(fds[1]);
    free(download);
    sm_pipe_release(pipe);
    return nullptr;
}
