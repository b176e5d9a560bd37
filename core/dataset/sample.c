#include "dataset/sample.h"

#include "base/io.h"
#include "boundary/derived_file.h"
#include "boundary/trailer.h"
#include "format/common/string_util.h"

/* Once a store has a scratch file, it is written in blocks of this size. */
constexpr size_t SPILL_BLOCK_SIZE = SM_MIB;

enum { RECORDS, TRAILER };

struct sm_sample *sm_sample_new(struct sm_dataset *input, struct sm_error *err)
{
    struct sm_sample *sample =
        sm_new(1, sizeof *sample + input->files.count * sizeof sample->contents[0], err);

    if (!sample)
        return nullptr;
    sample->input = input;
    sample->rows.mate_count = input->mate_count;
    sample->rows.is_partitioned = input->is_partitioned;
    for (size_t mate = 0; mate < SM_MAX_MATES; mate++)
        sample->stores[mate].fd = -1;
    return sample;
}

void sm_sample_free(struct sm_sample *sample)
{
    if (!sample)
        return;
    sm_dataset_free_files(&sample->rows);
    for (size_t mate = 0; mate < SM_MAX_MATES; mate++) {
        sm_close_indirect(&sample->stores[mate].fd);
        sm_buffer_free(&sample->stores[mate].tail);
    }
    free(sample);
}

static struct sm_sample_store *get_store(struct sm_sample *sample, size_t file_number)
{
    return &sample->stores[sm_get_column(sample->input, file_number)];
}

static int spill_tail(struct sm_sample_store *store, struct sm_disk_cache *cache,
                      struct sm_error *err)
{
    bool is_first = store->fd < 0;

    if (is_first && (store->fd = sm_disk_cache_open_scratch(cache, &store->directory, err)) < 0)
        return -1;
    if (sm_write_at(store->fd, store->tail.data, store->tail.size, store->spilled_size) < 0)
        return sm_fail_errno(err, store->directory,
                             "write the sample, which exceeds --memory, to a scratch file");
    store->spilled_size += store->tail.size;
    store->tail.size = 0;
    if (is_first)
        sm_buffer_free(&store->tail);
    return 0;
}

/* Appends `bytes` to the store of a file, and extends `range`, which is empty or ends the store. */
static int extend_range(struct sm_sample *sample, size_t file_number, struct sm_interval *range,
                        struct sm_bytes bytes, struct sm_error *err)
{
    struct sm_dataset *input = sample->input;
    struct sm_sample_store *store = get_store(sample, file_number);
    uint64_t limit = input->settings.tuning.memory / input->mate_count;

    if (range->start == range->end)
        range->start = range->end = store->spilled_size + store->tail.size;
    range->end += bytes.size;
    sm_buffer_add(&store->tail, bytes.data, bytes.size);
    if (sm_buffer_check(&store->tail, err) < 0)
        return -1;
    return store->tail.size > (store->fd < 0 ? limit : MIN(limit, SPILL_BLOCK_SIZE))
               ? spill_tail(store, &input->io.store, err)
               : 0;
}

int sm_sample_append(void *context, size_t file_number, struct sm_bytes records,
                     struct sm_error *err)
{
    struct sm_sample *sample = context;
    struct sm_interval *range = &sample->contents[file_number].ranges[RECORDS];

    /* The first record of a body has no separator before it. */
    if (range->start == range->end)
        records =
            sm_bytes_from(records, sample->input->files.items[file_number]->layout.between.size);
    return extend_range(sample, file_number, range, records, err);
}

static int append_trailer(struct sm_sample *sample, size_t file_number, struct sm_error *err)
{
    struct sm_file *file = sample->input->files.items[file_number];
    struct sm_interval *range = &sample->contents[file_number].ranges[TRAILER];
    struct sm_range trailer;
    char block[16 * SM_KIB];
    ssize_t size = 0;

    if (sm_file_find_trailer(file, &trailer, err) < 0)
        return -1;
    while ((size = sm_stream_read(&file->stream, &trailer, block, sizeof block, err)) > 0)
        if (extend_range(sample, file_number, range, (struct sm_bytes){block, (size_t)size}, err) <
            0)
            return -1;
    return (int)size;
}

static int read_store(const struct sm_sample_store *store, char *buf, size_t size, uint64_t offset,
                      struct sm_error *err)
{
    size_t spilled_size = MIN(size, store->spilled_size - MIN(offset, store->spilled_size));
    ssize_t count = spilled_size ? sm_read_at(store->fd, buf, spilled_size, offset) : 0;

    if (count < 0)
        return sm_fail_errno(err, store->directory, "read the sample from its scratch file");
    if ((size_t)count < spilled_size)
        return sm_fail_in(err, EIO, store->directory, "the sample's scratch file was truncated");
    if (spilled_size < size)
        memcpy(buf + spilled_size, store->tail.data + (offset + spilled_size - store->spilled_size),
               size - spilled_size);
    return 0;
}

static int read_content(struct sm_source *source, void *buf, size_t size, uint64_t offset,
                        struct sm_error *err)
{
    const struct sm_sample_content *content = source->state;
    uint64_t part_start = content->preamble.size;
    size_t done = MIN(size, part_start - MIN(offset, part_start));

    if (done)
        memcpy(buf, content->preamble.data + offset, done);
    for (size_t i = 0; done < size && i < SM_COUNT(content->ranges); i++) {
        struct sm_interval range = content->ranges[i];
        uint64_t start = MIN(range.start + (offset + done - part_start), range.end);
        size_t count = MIN(size - done, range.end - start);

        if (read_store(content->store, (char *)buf + done, count, start, err) < 0)
            return -1;
        done += count;
        part_start += range.end - range.start;
    }
    return 0;
}

static const struct sm_source_ops content_ops = {.read = read_content};

static int open_file(struct sm_sample *sample, size_t number, uint64_t fingerprint,
                     struct sm_error *err)
{
    const struct sm_file *input = sample->input->files.items[number];
    struct sm_sample_content *content = &sample->contents[number];

    if (!input->is_empty && sm_file_has_trailer(input) && append_trailer(sample, number, err) < 0)
        return -1;
    content->store = get_store(sample, number);
    content->preamble = input->is_empty ? (struct sm_bytes){} : input->preamble;

    struct sm_identity identity = {content->preamble.size, input->source.identity.mtime_ns,
                                   fingerprint + number};
    for (size_t i = 0; i < SM_COUNT(content->ranges); i++)
        identity.size += content->ranges[i].end - content->ranges[i].start;

    struct sm_file *file = sm_file_new_derived(
        (struct sm_source){.ops = &content_ops, .state = content, .identity = identity}, input,
        err);
    if (sm_dataset_push_file(&sample->rows, file, err) < 0)
        return -1;
    file->input_size = input->input_size;
    file->partition = input->partition;
    file->is_first = input->is_first;
    file->is_followed = input->is_followed;
    return 0;
}

int sm_sample_open_files(struct sm_sample *sample, uint64_t fingerprint, struct sm_error *err)
{
    for (size_t i = 0; i < sample->input->files.count; i++)
        if (open_file(sample, i, fingerprint, err) < 0)
            return -1;
    return 0;
}

uint64_t sm_sample_get_spilled_size(const struct sm_sample *sample)
{
    uint64_t size = 0;

    for (size_t mate = 0; mate < SM_MAX_MATES; mate++)
        size += sample->stores[mate].spilled_size;
    return size;
}
