/* Every request names the planned version, so a read returns the planned bytes or fails. */
#include "remote_source/remote_file.h"

#include "base/hash.h"
#include "base/url.h"
#include "source/zip_member.h"

/* Enough for format detection, which reads just over 64 KiB of CSV. */
constexpr size_t HEAD_BLOCK_SIZE = 80 * SM_KIB;
constexpr size_t TAIL_BLOCK_SIZE = 32 * SM_KIB;
/* An object up to this size is fetched whole, as that takes no longer than its two ends. */
constexpr size_t SMALL_OBJECT_SIZE = 256 * SM_KIB;

enum { HTTP_RANGE_NOT_SATISFIABLE = 416 };

int sm_remote_object_probe(struct sm_block_cache *cache, const char *url,
                           const atomic_bool *cancelled, struct sm_remote_object **object,
                           struct sm_error *err)
{
    struct sm_store *store = sm_block_cache_get_store(cache);
    SM_AUTO_FREE char *head = sm_new(HEAD_BLOCK_SIZE, 1, err);
    struct sm_http_request request = {
        .url = url, .range_size = HEAD_BLOCK_SIZE, .buffer = head, .cancelled = cancelled};
    struct sm_http_response response;

    *object = nullptr;
    if (!head || sm_remote_send_request(store, &request, &response, err) < 0)
        return -1;
    /* S3 refuses any range of an empty object, and sends no ETag with the refusal. */
    if (response.status == HTTP_RANGE_NOT_SATISFIABLE) {
        request = (struct sm_http_request){.url = url, .cancelled = cancelled};
        if (sm_remote_send_request(store, &request, &response, err) < 0)
            return -1;
        if (response.body_size)
            return sm_fail_in(err, ESTALE, SM_REDACTED(url),
                              "changed on the server while it was opened; run the command again");
    }
    if (!(*response.etag || *response.last_modified) ||
        response.object_size == SM_HTTP_UNKNOWN_SIZE ||
        (response.status != 206 && response.body_size != response.object_size))
        return 0;
    *object = sm_block_cache_add_object(cache, url, response.etag, response.last_modified,
                                        response.object_size, response.modified_time, err);
    return *object ? sm_block_cache_store_head(*object, (struct sm_bytes){head, response.body_size},
                                               err)
                   : -1;
}

static int read_object(struct sm_source *source, void *buf, size_t size, uint64_t stored_offset,
                       struct sm_error *err)
{
    return sm_block_cache_read(source->state, buf, size, stored_offset, err);
}

static bool find_object_size(struct sm_source *source)
{
    const struct sm_remote_object *object = source->state;

    source->identity.size = object->size;
    return true;
}

static int open_object(struct sm_source *source, struct sm_descriptor_cache *, bool pinned,
                       struct sm_head_tail *ends, struct sm_error *err)
{
    struct sm_remote_object *object = source->state;
    uint64_t size = object->size;
    uint64_t version = sm_hash_string(0, object->etag ? object->etag : object->last_modified);

    if (size > SMALL_OBJECT_SIZE)
        sm_block_cache_advise(object, SM_ADVICE_PREFETCH,
                              (struct sm_interval){size - TAIL_BLOCK_SIZE, size});
    if (size > HEAD_BLOCK_SIZE / 2)
        sm_block_cache_advise(
            object, SM_ADVICE_PREFETCH,
            (struct sm_interval){0, size > SMALL_OBJECT_SIZE ? HEAD_BLOCK_SIZE : size});
    source->identity.size = size;
    if (sm_source_read_head_tail(source, ends, err) < 0)
        return -1;

    /* Two objects may have one ETag: some servers derive it from the size and the time. */
    uint64_t fingerprint = sm_compute_fingerprint(ends, version);
    if (pinned && fingerprint != source->identity.fingerprint)
        return sm_fail_in(err, ESTALE, source->path,
                          "the object was replaced after it was planned");
    if (!pinned)
        source->identity = (struct sm_identity){
            size, sm_timespec_to_ns((struct timespec){.tv_sec = object->modified_time}),
            fingerprint};
    /* As a file's ctime does, this decides whether a saved index is used without verification. */
    source->ctime_ns = (int64_t)(sm_hash_string(version, source->real_path) >> 1);
    source->metadata.ctime_ns = source->ctime_ns;
    return 0;
}

static void advise_object(struct sm_source *source, enum sm_advice advice, struct sm_interval range)
{
    sm_block_cache_advise(source->state, advice, range);
}

const struct sm_source_ops sm_remote_file_ops = {
    .find_size = find_object_size,
    .open = open_object,
    .read = read_object,
    .advise = advise_object,
};

const struct sm_remote_object *sm_source_get_remote_object(const struct sm_source *source)
{
    const struct sm_zip_source *member = sm_source_get_zip_member(source);

    source = member ? &member->archive->file : source;
    return source->ops == &sm_remote_file_ops ? source->state : nullptr;
}
