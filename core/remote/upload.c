/* Uploads a file to S3: with one PUT, or with a multipart upload whose parts are sent in parallel.
 *
 * S3 bills for the parts of an upload until it is completed or aborted. So the requests that create
 * and abort an upload cannot be cancelled, and every failure after the first leads to the second.
 */
#include "base/parallel.h"
#include "remote/store.h"
#include "remote/xml_fields.h"

#include <stdio.h>
#include <sys/stat.h>

/* S3 allows 10,000 parts of at least 5 MiB each, except the last. */
enum { MIN_PART_BYTES = 16 << 20, MAX_PART_COUNT = 10000, UPLOAD_THREAD_COUNT = 4 };

typedef typeof((struct sm_http_response){}.etag) etag_text;

struct upload {
    struct sm_store *store;
    const char *url;
    int fd;
    uint64_t size;
    uint64_t part_size;
    size_t part_count;
    etag_text *etags; /* by part index */
    char id[1024];
};

static struct sm_http_request make_put_request(const struct upload *upload, size_t part_index)
{
    uint64_t offset = part_index * upload->part_size;

    return (struct sm_http_request){.method = "PUT",
                                    .url = upload->url,
                                    .body_fd = upload->fd,
                                    .body_offset = offset,
                                    .body_size = MIN(upload->part_size, upload->size - offset),
                                    .cancelled = &upload->store->are_uploads_cancelled};
}

/* Sends the POST `request`, and copies the element `path` of the response's body to `value`. */
static int post_for_field(const struct upload *upload, struct sm_http_request request,
                          struct sm_http_response *response, const char *path, char *value,
                          size_t value_size, struct sm_error *err)
{
    SM_AUTO_FREE struct sm_buffer body = {};

    request.method = "POST";
    request.url = upload->url;
    request.output = &body;
    if (sm_remote_send_request(upload->store, &request, response, err) < 0)
        return -1;
    if (!sm_xml_find_field(sm_buffer_get_bytes(&body), path, value, value_size))
        return sm_fail_in(err, EIO, upload->url, "the server's response has no %s", path);
    return 0;
}

static int create_upload(struct upload *upload, struct sm_error *err)
{
    static const struct sm_http_field query[] = {{"uploads", ""}, {}};

    return post_for_field(upload, (struct sm_http_request){.query = query, .body = ""}, nullptr,
                          "InitiateMultipartUploadResult/UploadId", upload->id, sizeof upload->id,
                          err);
}

static int send_part(void *context, size_t part_index, struct sm_error *err)
{
    const struct upload *upload = context;
    struct sm_http_request request = make_put_request(upload, part_index);
    struct sm_http_response response;
    char number[24];
    const struct sm_http_field query[] = {{"partNumber", number}, {"uploadId", upload->id}, {}};

    (void)snprintf(number, sizeof number, "%zu", part_index + 1);
    request.query = query;
    if (sm_remote_send_request(upload->store, &request, &response, err) < 0)
        return -1;
    if (!*response.etag || strpbrk(response.etag, "<&"))
        return sm_fail_in(err, EIO, upload->url, "the server gave no valid ETag for part %s",
                          number);
    memcpy(upload->etags[part_index], response.etag, sizeof response.etag);
    return 0;
}

/* Returns true if the upload no longer exists because an attempt whose response was lost has
 * completed it. */
static bool was_completed_earlier(const struct upload *upload,
                                  const struct sm_http_response *response)
{
    uint64_t size = 0;
    struct sm_error ignored;

    return response->attempt_count > 1 && strcmp(response->error_code, "NoSuchUpload") == 0 &&
           sm_store_get_size(upload->store, upload->url, &size, &ignored) > 0 &&
           size == upload->size;
}

static int complete_upload(const struct upload *upload, struct sm_error *err)
{
    static const struct sm_http_field headers[] = {{"Content-Type", "application/xml"}, {}};
    const struct sm_http_field query[] = {{"uploadId", upload->id}, {}};
    struct sm_http_response response = {};
    SM_AUTO_FREE struct sm_buffer body = {};
    etag_text etag;

    sm_buffer_printf(&body,
                     "<CompleteMultipartUpload xmlns=\"http://s3.amazonaws.com/doc/2006-03-01/\">");
    for (size_t index = 0; index < upload->part_count; index++)
        sm_buffer_printf(&body, "<Part><PartNumber>%zu</PartNumber><ETag>%s</ETag></Part>",
                         index + 1, upload->etags[index]);
    sm_buffer_printf(&body, "</CompleteMultipartUpload>");

    struct sm_http_request request = {.query = query,
                                      .headers = headers,
                                      .body = body.data,
                                      .body_size = body.size,
                                      .cancelled = &upload->store->are_uploads_cancelled};
    int result = sm_buffer_check(&body, err);

    /* The status is sent before the outcome is known, so only the body shows success. */
    if (result == 0)
        result = post_for_field(upload, request, &response, "CompleteMultipartUploadResult/ETag",
                                etag, sizeof etag, err);
    return result < 0 && !was_completed_earlier(upload, &response) ? -1 : 0;
}

static void abort_upload(const struct upload *upload)
{
    const struct sm_http_field query[] = {{"uploadId", upload->id}, {}};
    struct sm_http_request request = {.method = "DELETE", .url = upload->url, .query = query};
    struct sm_error ignored;

    (void)!sm_remote_send_request(upload->store, &request, nullptr, &ignored);
}

static int upload_in_parts(struct upload *upload, struct sm_error *err)
{
    SM_AUTO_FREE etag_text *etags = upload->etags = sm_new(upload->part_count, sizeof *etags, err);

    if (!etags || create_upload(upload, err) < 0)
        return -1;
    if (sm_parallel_for(UPLOAD_THREAD_COUNT, upload->part_count, send_part, upload, err) == 0 &&
        complete_upload(upload, err) == 0)
        return 0;
    abort_upload(upload);
    return -1;
}

int sm_store_upload(struct sm_store *store, const char *url, int fd, struct sm_error *err)
{
    struct upload upload = {.store = store, .url = url, .fd = fd};
    struct stat status;

    if (store->are_uploads_cancelled)
        return sm_fail(err, ECANCELED, "cancelled");
    if (fstat(fd, &status) < 0)
        return sm_fail_errno(err, url, "read the file to upload");
    upload.size = (uint64_t)status.st_size;
    upload.part_size = MAX(howmany(upload.size, MAX_PART_COUNT), MIN_PART_BYTES);
    upload.part_count = howmany(upload.size, upload.part_size);
    if (upload.part_count > 1)
        return upload_in_parts(&upload, err);
    struct sm_http_request request = make_put_request(&upload, 0);

    return sm_remote_send_request(store, &request, nullptr, err);
}

void sm_store_cancel_uploads(struct sm_store *store)
{
    store->are_uploads_cancelled = true;
}
