#include "cache/remote_index.h"

#include "base/io.h"
#include "base/lock_guard.h"
#include "base/parallel.h"
#include "base/sorted_strings.h"
#include "remote/request.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { UPLOAD_THREAD_COUNT = 16 };

struct sm_remote_index {
    struct sm_store *store;
    char *url;
    const atomic_bool *cancelled;
    pthread_mutex_t lock; /* guards `added_paths` */
    sm_string_list added_paths;
};

struct sm_remote_index *sm_remote_index_new(const char *url, const atomic_bool *cancelled,
                                            struct sm_error *err)
{
    struct sm_remote_index *index = sm_new(1, sizeof *index, err);

    if (!index)
        return nullptr;
    *index = (struct sm_remote_index){.cancelled = cancelled, .lock = PTHREAD_MUTEX_INITIALIZER};
    if ((index->url = sm_copy_string(url, err)) && (index->store = sm_store_open(false, err)))
        return index;
    sm_remote_index_free(index);
    return nullptr;
}

void sm_remote_index_free(struct sm_remote_index *index)
{
    if (!index)
        return;
    sm_store_close(index->store);
    sm_string_list_free(&index->added_paths);
    free(index->url);
    free(index);
}

/* A URL that is truncated to PATH_MAX exceeds S3's limit on keys, so the request fails. */
static const char *format_url(const struct sm_remote_index *index, const char *name,
                              char url[PATH_MAX])
{
    (void)snprintf(url, PATH_MAX, "%s%s%s", index->url,
                   index->url[strlen(index->url) - 1] == '/' ? "" : "/", name);
    return url;
}

static bool send_read(struct sm_remote_index *index, const char *name,
                      struct sm_http_request request, struct sm_http_response *response)
{
    char url[PATH_MAX];
    struct sm_error ignored;

    request.url = format_url(index, name, url);
    request.cancelled = index->cancelled;
    return sm_remote_send_request(index->store, &request, response, &ignored) == 0;
}

uint64_t sm_remote_index_read_tail(struct sm_remote_index *index, const char *name, size_t size,
                                   struct sm_buffer *out)
{
    struct sm_http_request request = {.range_size = size, .is_suffix_range = true, .output = out};
    struct sm_http_response response;

    return send_read(index, name, request, &response) &&
                   response.object_size != SM_HTTP_UNKNOWN_SIZE
               ? response.object_size
               : 0;
}

bool sm_remote_index_read(struct sm_remote_index *index, const char *name, void *out, size_t size,
                          uint64_t offset)
{
    struct sm_http_request request = {.range_offset = offset, .range_size = size, .buffer = out};
    struct sm_http_response response;

    return size > 0 && send_read(index, name, request, &response) && response.body_size == size;
}

int sm_remote_index_add(struct sm_remote_index *index, const char *path, struct sm_error *err)
{
    SM_LOCK_GUARD(&index->lock);
    return sm_string_list_add(&index->added_paths, path, err);
}

static int upload_entry(void *context, size_t number, struct sm_error *err)
{
    struct sm_remote_index *index = context;
    char *const *paths = index->added_paths.items;
    uint64_t remote_size = 0;
    struct stat status;
    char url[PATH_MAX];

    if (number > 0 && strcmp(paths[number], paths[number - 1]) == 0)
        return 0;
    if (*index->cancelled)
        return sm_fail(err, ECANCELED, "cancelled");
    SM_AUTO_CLOSE int fd = open(paths[number], O_RDONLY | O_CLOEXEC | O_NOFOLLOW);

    /* An entry that contradicts its file has been removed. */
    if (fd < 0)
        return errno == ENOENT ? 0 : sm_fail_errno(err, paths[number], "open");
    if (fstat(fd, &status) < 0)
        return sm_fail_errno(err, paths[number], "read");
    format_url(index, basename(paths[number]), url);
    if (sm_store_get_size(index->store, url, &remote_size, err) < 0)
        return -1;
    return (uint64_t)status.st_size < remote_size ? 0 : sm_store_upload(index->store, url, fd, err);
}

int sm_remote_index_upload(struct sm_remote_index *index, struct sm_error *err)
{
    if (!index)
        return 0;
    SM_LOCK_GUARD(&index->lock);
    sm_string_list *paths = &index->added_paths;

    sm_string_list_sort(paths);
    int result = sm_parallel_for(UPLOAD_THREAD_COUNT, paths->count, upload_entry, index, err);

    sm_string_list_free(paths);
    *paths = (sm_string_list){};
    return result;
}
