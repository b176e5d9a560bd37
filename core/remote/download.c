#include "remote/download.h"

#include "base/writer.h"

#include <ctype.h>
#include <stdio.h>

#define FAIL(status, err, ...) ((void)sm_fail(err, __VA_ARGS__), status)

static bool is_resuming(const struct sm_download *download)
{
    return download->response->body_size > 0;
}

/* Each returns the validator that the next response must have, or an empty string. */
static const char *get_expected_etag(const struct sm_download *download)
{
    const char *etag = download->request->etag;

    return etag && *etag ? etag : is_resuming(download) ? download->first_response.etag : "";
}

static const char *get_expected_last_modified(const struct sm_download *download)
{
    const char *date = download->request->last_modified;

    return date && *date           ? date
           : is_resuming(download) ? download->first_response.last_modified
                                   : "";
}

int sm_download_add_headers(const struct sm_download *download, sm_string_list *headers,
                            struct sm_error *err)
{
    const struct sm_http_request *request = download->request;
    const char *etag = get_expected_etag(download), *date = get_expected_last_modified(download);
    uint64_t next_offset = download->start_offset + download->response->body_size;
    char range[64] = "";

    if (is_resuming(download) && download->end_offset == SM_HTTP_UNKNOWN_SIZE)
        (void)snprintf(range, sizeof range, "bytes=%" PRIu64 "-", next_offset);
    else if (is_resuming(download))
        (void)snprintf(range, sizeof range, "bytes=%" PRIu64 "-%" PRIu64, next_offset,
                       download->end_offset - 1);
    else if (request->range_size && request->is_suffix_range)
        (void)snprintf(range, sizeof range, "bytes=-%" PRIu64, request->range_size);
    else if (request->range_size)
        (void)snprintf(range, sizeof range, "bytes=%" PRIu64 "-%" PRIu64, request->range_offset,
                       request->range_offset + request->range_size - 1);
    if (*range && sm_http_add_header(headers, "range", range, err) < 0)
        return -1;
    if (*etag)
        return sm_http_add_header(headers, "if-match", etag, err);
    return *date ? sm_http_add_header(headers, "if-unmodified-since", date, err) : 0;
}

/* Parses the decimal number after `prefix` at `*cursor`, and advances past it. */
static bool parse_number(const char **cursor, const char *prefix, uint64_t *value)
{
    size_t prefix_size = strlen(prefix);
    char *end;

    if (strncmp(*cursor, prefix, prefix_size) != 0 ||
        !isdigit((unsigned char)(*cursor)[prefix_size]))
        return false;
    *value = strtoull(*cursor + prefix_size, &end, 10);
    *cursor = end;
    return *value <= INT64_MAX;
}

/* The part of the object that a response carries. */
struct content_range {
    uint64_t start_offset;
    uint64_t end_offset;
    uint64_t object_size;
    bool is_partial;
};

/* `text` is the value of Content-Range. */
static bool parse_content_range(const struct sm_transfer *transfer, const char *text,
                                struct content_range *range)
{
    const char *length_text = sm_transfer_get_header(transfer, "content-length");
    uint64_t length, last_offset;

    if (!parse_number(&length_text, "", &length))
        length = SM_HTTP_UNKNOWN_SIZE;
    /* Some servers send a range with the status 200, which must not pass for the whole object. */
    *range = (struct content_range){0, length, length,
                                    sm_transfer_get_http_status(transfer) == 206 || *text};
    if (!range->is_partial)
        return true;
    if (!parse_number(&text, "bytes ", &range->start_offset) ||
        !parse_number(&text, "-", &last_offset) || last_offset < range->start_offset)
        return false;
    range->end_offset = last_offset + 1;
    if (!parse_number(&text, "/", &range->object_size))
        range->object_size = SM_HTTP_UNKNOWN_SIZE;
    return range->end_offset <= range->object_size &&
           (length == SM_HTTP_UNKNOWN_SIZE || length == range->end_offset - range->start_offset);
}

/* Some S3 implementations quote an ETag in a header but not in a listing. */
static bool are_etags_equal(const char *first, const char *second)
{
    first += *first == '"';
    second += *second == '"';
    size_t size = strcspn(first, "\"");
    return size == strcspn(second, "\"") && memcmp(first, second, size) == 0;
}

static bool has_changed(const struct sm_download *download, uint64_t object_size)
{
    const struct sm_http_response *response = download->response;
    const char *etag = get_expected_etag(download), *date = get_expected_last_modified(download);

    if (is_resuming(download) && object_size != response->object_size &&
        MAX(object_size, response->object_size) != SM_HTTP_UNKNOWN_SIZE)
        return true;
    if (*etag)
        return *response->etag && !are_etags_equal(etag, response->etag);
    return *date && *response->last_modified && strcmp(date, response->last_modified) != 0;
}

/* Sets the offsets to deliver, from the first response. */
static void resolve_requested_range(struct sm_download *download, const struct content_range *range)
{
    const struct sm_http_request *request = download->request;
    uint64_t size = range->object_size;

    download->start_offset = 0;
    download->end_offset = size;
    if (request->range_size && request->is_suffix_range) {
        download->start_offset = size - MIN(size, request->range_size);
    } else if (request->range_size) {
        download->start_offset = request->range_offset;
        download->end_offset = MIN(size, request->range_offset + request->range_size);
    }
}

static bool is_read_request(const struct sm_http_request *request)
{
    return strcmp(sm_http_get_method(request), "GET") == 0 ||
           strcmp(sm_http_get_method(request), "HEAD") == 0;
}

enum sm_transfer_status sm_download_accept_head(struct sm_download *download,
                                                const struct sm_transfer *transfer,
                                                struct sm_error *err)
{
    const char *range_text = sm_transfer_get_header(transfer, "content-range");
    struct content_range range;

    if (!parse_content_range(transfer, range_text, &range))
        return FAIL(SM_TRANSFER_RETRY, err, EIO, "the server sent the invalid Content-Range '%s'",
                    SM_ESCAPED(range_text));
    if (is_read_request(download->request) && has_changed(download, range.object_size))
        return FAIL(SM_TRANSFER_FAILED, err, ESTALE,
                    "changed on the server while it was in use; run the command again");
    if (!is_resuming(download)) {
        download->response->object_size = range.object_size;
        download->first_response = *download->response;
        download->is_partial = range.is_partial;
        resolve_requested_range(download, &range);
    }
    download->receive_offset = range.start_offset;
    if (strcmp(sm_http_get_method(download->request), "HEAD") == 0) {
        download->end_offset = download->start_offset;
        return SM_TRANSFER_CONTINUE;
    }
    if (!range.is_partial && download->start_offset > 0)
        return FAIL(SM_TRANSFER_FAILED, err, ENOTSUP,
                    "the server ignored the Range header for byte %" PRIu64 "; download the file",
                    download->request->range_offset);
    uint64_t next_offset = download->start_offset + download->response->body_size;
    if (range.is_partial && range.start_offset != next_offset)
        return FAIL(SM_TRANSFER_RETRY, err, EIO,
                    "the server sent the range '%s' for a request from byte %" PRIu64,
                    SM_ESCAPED(range_text), next_offset);
    return SM_TRANSFER_CONTINUE;
}

enum sm_transfer_status sm_download_write(struct sm_download *download, struct sm_bytes bytes,
                                          struct sm_error *err)
{
    const struct sm_http_request *request = download->request;
    uint64_t *delivered_size = &download->response->body_size;
    uint64_t next_offset = download->start_offset + *delivered_size;
    /* A server that ignores Range repeats what an earlier attempt delivered. */
    size_t skipped_size = MIN(bytes.size, next_offset - download->receive_offset);
    struct sm_bytes part = {bytes.data + skipped_size,
                            MIN(bytes.size - skipped_size, download->end_offset - next_offset)};

    if (request->buffer)
        memcpy((char *)request->buffer + *delivered_size, part.data, part.size);
    else if (request->output)
        sm_buffer_add(request->output, part.data, part.size);
    else if (request->writer.write && sm_write(request->writer, part, err) < 0)
        return SM_TRANSFER_WRITE_FAILED;
    if (request->output && sm_buffer_check(request->output, err) < 0)
        return SM_TRANSFER_WRITE_FAILED;
    *delivered_size += part.size;
    download->receive_offset += bytes.size;
    /* A body of the exact size is left to end by itself, which keeps the connection open. */
    return download->receive_offset > download->end_offset ? SM_TRANSFER_DONE
                                                           : SM_TRANSFER_CONTINUE;
}

enum sm_transfer_status sm_download_finish(struct sm_download *download, struct sm_error *err)
{
    uint64_t next_offset = download->start_offset + download->response->body_size;

    if (next_offset >= download->end_offset)
        return SM_TRANSFER_DONE;
    if (download->response->object_size == SM_HTTP_UNKNOWN_SIZE &&
        download->receive_offset == next_offset) {
        if (!download->is_partial)
            download->response->object_size = next_offset;
        return SM_TRANSFER_DONE;
    }
    return FAIL(SM_TRANSFER_RETRY, err, EIO, "the response ended early, at byte %" PRIu64,
                download->receive_offset);
}

bool sm_download_prepare_retry(struct sm_download *download)
{
    const struct sm_http_request *request = download->request;
    uint64_t next_offset = download->start_offset + download->response->body_size;

    if (!is_resuming(download))
        return true;
    if (is_read_request(request) && !request->output && next_offset < download->end_offset &&
        (*get_expected_etag(download) || *get_expected_last_modified(download)))
        return true;
    if (request->writer.write)
        return false;
    if (request->output)
        request->output->size = download->initial_output_size;
    download->response->body_size = 0;
    return true;
}
