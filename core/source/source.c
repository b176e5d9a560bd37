#include "source/source.h"

#include <xxhash.h>

bool sm_source_find_size(struct sm_source *source)
{
    return source->ops->find_size && source->ops->find_size(source);
}

int sm_source_open(struct sm_source *source, struct sm_descriptor_cache *descriptors, bool pinned,
                   struct sm_head_tail *ends, struct sm_error *err)
{
    return source->ops->open(source, descriptors, pinned, ends, err);
}

int sm_read_head_tail(struct sm_source *source, sm_source_read_fn *read_bytes,
                      struct sm_head_tail *ends, struct sm_error *err)
{
    uint64_t size = source->identity.size;

    ends->head_size = MIN(size, sizeof ends->head);
    ends->tail_size = MIN(size, sizeof ends->tail);
    if (read_bytes(source, ends->head, ends->head_size, 0, err) < 0)
        return -1;
    if (size > ends->head_size)
        return read_bytes(source, ends->tail, ends->tail_size, size - ends->tail_size, err);
    memcpy(ends->tail, ends->head + size - ends->tail_size, ends->tail_size);
    return 0;
}

int sm_source_read_head_tail(struct sm_source *source, struct sm_head_tail *ends,
                             struct sm_error *err)
{
    return sm_read_head_tail(source, source->ops->read, ends, err);
}

uint64_t sm_compute_fingerprint(const struct sm_head_tail *ends, uint64_t seed)
{
    return XXH3_64bits_withSeed(ends->tail, ends->tail_size,
                                XXH3_64bits_withSeed(ends->head, ends->tail_size, seed));
}

int sm_source_shorten(struct sm_source *source, uint64_t size, struct sm_head_tail *ends,
                      struct sm_error *err)
{
    return source->ops->shorten(source, size, ends, err);
}

int sm_source_decide_growth(struct sm_source *source, bool is_allowed, bool is_line_based,
                            struct sm_error *err)
{
    return source->ops->decide_growth
               ? source->ops->decide_growth(source, is_allowed, is_line_based, err)
               : 0;
}

int sm_source_fail_unfinished(const struct sm_source *source, bool can_shorten,
                              struct sm_error *err)
{
    return sm_fail_in(err, ESTALE, source->path, "%s%s",
                      source->writing == SM_WRITING_DOWNLOAD_NAME
                          ? "its name is that of an unfinished download; wait until it is "
                            "complete, rename it if it is, leave it out with --exclude"
                          : "the file is still being written; wait until it is complete",
                      can_shorten ? ", or give --growing to take the records that it has now"
                                  : "; --growing cannot take a part of such a file");
}

void sm_source_free(struct sm_source *source)
{
    if (source->state && source->ops->close)
        source->ops->close(source);
    free(source->path);
    free(source->real_path);
}

/* With a `size` of 0, this does no I/O. */
static int verify_prefix(struct sm_source *source, uint64_t size, struct sm_error *err)
{
    return source->ops->verify ? source->ops->verify(source, (struct sm_interval){0, size}, err)
                               : 0;
}

int sm_source_read(struct sm_source *source, void *buf, size_t size, uint64_t stored_offset,
                   struct sm_error *err)
{
    if (source->ops->read(source, buf, size, stored_offset, err) < 0)
        return -1;
    return verify_prefix(source, 0, err);
}

ssize_t sm_source_send(struct sm_source *source, int fd, size_t size, uint64_t stored_offset,
                       struct sm_error *err)
{
    return source->ops->send ? source->ops->send(source, fd, size, stored_offset, err) : 0;
}

int sm_source_check(struct sm_source *source, struct sm_error *err)
{
    return sm_source_read(source, &(char){}, 0, 0, err);
}

int sm_source_verify(struct sm_source *source, struct sm_error *err)
{
    return verify_prefix(source, source->identity.size, err);
}

bool sm_source_is_corrupt(struct sm_source *source)
{
    struct sm_error ignored;

    return verify_prefix(source, 0, &ignored) < 0;
}
