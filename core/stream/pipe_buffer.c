/* Released blocks are reused, which bounds the scratch file and costs far less than new pages. So
 * they are copied to a command's pipe: after vmsplice(2), a command could still refer to them. */
#include "stream/pipe_buffer.h"

#include "base/io.h"
#include "base/lock_guard.h"

#include <sys/mman.h>
#include <unistd.h>

constexpr size_t MIN_BLOCK_SIZE = 4 * SM_KIB;
constexpr size_t MAX_BLOCK_SIZE = 2 * SM_MIB; /* one huge page */
constexpr size_t STAGING_SIZE = 256 * SM_KIB;

struct block {
    atomic_size_t reference_count;
    char *data;              /* null if it is in the scratch file */
    uint64_t scratch_offset; /* otherwise unused */
    struct block *next_free;
};

/* Consecutive blocks, with one reference to each. */
struct block_range {
    struct sm_pipe_buffer *buffer;
    struct sm_bytes preamble;
    uint64_t first_index; /* in the stream, of blocks.items[0] */
    SM_ARRAY(struct block *) blocks;
};

struct sm_pipe_buffer {
    struct sm_io_context *io;
    size_t block_size;
    size_t mappable_count; /* of further blocks that fit in the budget */
    struct block_range live;
    uint64_t size;
    int scratch_fd; /* or -1 */
    const char *scratch_directory;
    uint64_t scratch_size;
    char *staging;        /* for bytes on their way to the scratch file */
    pthread_mutex_t lock; /* guards the two lists below */
    struct block *free_mapped;
    struct block *free_scratch;
};

struct sm_pipe_buffer *sm_pipe_buffer_new(struct sm_io_context *io, struct sm_error *err)
{
    struct sm_pipe_buffer *buffer = sm_new(1, sizeof *buffer, err);
    uint64_t memory = io->runtime.tuning.memory;
    size_t block_size = roundup(MIN(memory / 16 + 1, MAX_BLOCK_SIZE), MIN_BLOCK_SIZE);

    /* At the defaults, three splits fit: two that run, and the next. */
    if (buffer)
        *buffer = (struct sm_pipe_buffer){.io = io,
                                          .block_size = block_size,
                                          .mappable_count = memory / 16 * 13 / block_size,
                                          .live.buffer = buffer,
                                          .scratch_fd = -1,
                                          .lock = PTHREAD_MUTEX_INITIALIZER};
    return buffer;
}

static void release_block(struct sm_pipe_buffer *buffer, struct block *block)
{
    if (--block->reference_count)
        return;
    struct block **free_list = block->data ? &buffer->free_mapped : &buffer->free_scratch;

    SM_LOCK_GUARD(&buffer->lock);
    block->next_free = *free_list;
    *free_list = block;
}

static void release_range(struct block_range *range)
{
    for (size_t i = 0; i < range->blocks.count; i++)
        release_block(range->buffer, range->blocks.items[i]);
    free((void *)range->blocks.items);
}

void sm_pipe_buffer_free(struct sm_pipe_buffer *buffer)
{
    if (!buffer)
        return;
    release_range(&buffer->live);
    for (struct block *block; (block = buffer->free_mapped); free(block)) {
        munmap(block->data, buffer->block_size);
        buffer->free_mapped = block->next_free;
    }
    for (struct block *block; (block = buffer->free_scratch); free(block))
        buffer->free_scratch = block->next_free;
    if (buffer->scratch_fd >= 0)
        close(buffer->scratch_fd);
    free(buffer->staging);
    free(buffer);
}

/* Returns null if the budget or the address space is exhausted. */
static char *map_block(struct sm_pipe_buffer *buffer)
{
    if (!buffer->mappable_count)
        return nullptr;
    char *data = mmap(nullptr, buffer->block_size, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (data == MAP_FAILED)
        return nullptr;
    (void)madvise(data, buffer->block_size, MADV_HUGEPAGE);
    buffer->mappable_count--;
    return data;
}

static int open_scratch_file(struct sm_pipe_buffer *buffer, struct sm_error *err)
{
    if (!buffer->staging && !(buffer->staging = sm_new(STAGING_SIZE, 1, err)))
        return -1;
    if (buffer->scratch_fd < 0)
        buffer->scratch_fd =
            sm_disk_cache_open_scratch(&buffer->io->store, &buffer->scratch_directory, err);
    return MIN(buffer->scratch_fd, 0);
}

static struct block *take_free_block(struct sm_pipe_buffer *buffer, struct block **free_list)
{
    SM_LOCK_GUARD(&buffer->lock);
    struct block *block = *free_list;

    if (block)
        *free_list = block->next_free;
    return block;
}

/* Returns an unused block, in memory if possible, or null with `err` filled. */
static struct block *allocate_block(struct sm_pipe_buffer *buffer, struct sm_error *err)
{
    struct block *block = take_free_block(buffer, &buffer->free_mapped);

    if (block || !(block = sm_new(1, sizeof *block, err)) || (block->data = map_block(buffer)))
        return block;
    struct block *reused = take_free_block(buffer, &buffer->free_scratch);

    if (reused || open_scratch_file(buffer, err) < 0) {
        free(block);
        return reused;
    }
    block->scratch_offset = buffer->scratch_size;
    buffer->scratch_size += buffer->block_size;
    return block;
}

static int add_block(struct sm_pipe_buffer *buffer, struct sm_error *err)
{
    struct block *block = allocate_block(buffer, err);

    if (!block)
        return -1;
    block->reference_count = 1;
    if (SM_PUSH(buffer->live.blocks, err, block) == 0)
        return 0;
    release_block(buffer, block);
    return -1;
}

ssize_t sm_pipe_buffer_append(struct sm_pipe_buffer *buffer, struct sm_pipe_reader *reader,
                              struct sm_buffer *copy, struct sm_error *err)
{
    const struct block_range *live = &buffer->live;
    size_t offset = buffer->size % buffer->block_size;
    size_t free_size = buffer->block_size - offset;

    if (buffer->size / buffer->block_size == live->first_index + live->blocks.count &&
        add_block(buffer, err) < 0)
        return -1;
    const struct block *block = live->blocks.items[live->blocks.count - 1];
    char *out = block->data ? block->data + offset : buffer->staging;
    size_t size = block->data ? free_size : MIN(free_size, STAGING_SIZE);
    ssize_t count = sm_pipe_reader_read(reader, out, size, err);

    if (count < 0)
        return -1;
    if (copy)
        sm_buffer_add(copy, out, (size_t)count);
    if (!block->data &&
        sm_write_at(buffer->scratch_fd, out, (size_t)count, block->scratch_offset + offset) < 0)
        return sm_fail_errno(err, buffer->scratch_directory,
                             "write the splits of a pipe that exceed --memory (see --scratch, or "
                             "lower -j or the split size)");
    buffer->size += (uint64_t)count;
    return count;
}

void sm_pipe_buffer_discard(struct sm_pipe_buffer *buffer, uint64_t offset)
{
    struct block_range *live = &buffer->live;
    size_t count = offset / buffer->block_size - live->first_index;

    if (!count)
        return;
    for (size_t i = 0; i < count; i++)
        release_block(buffer, live->blocks.items[i]);
    live->first_index += count;
    live->blocks.count -= count;
    memmove((void *)live->blocks.items, (void *)(live->blocks.items + count),
            live->blocks.count * sizeof(struct block *));
}

/* Returns the block that holds `offset`, or null, and limits `*size` to that block's end. */
static const struct block *find_block(const struct block_range *range, uint64_t offset,
                                      size_t *size)
{
    size_t block_size = range->buffer->block_size;
    uint64_t index = offset / block_size - range->first_index;

    *size = MIN(*size, block_size - offset % block_size);
    return index < range->blocks.count ? range->blocks.items[index] : nullptr;
}

static int read_range(struct sm_source *source, void *buf, size_t size, uint64_t offset,
                      struct sm_error *err)
{
    const struct block_range *range = source->state;
    const struct sm_pipe_buffer *buffer = range->buffer;
    char *out = buf;

    for (size_t count = 0; size; size -= count, offset += count, out += count) {
        if (offset < range->preamble.size) {
            count = MIN(size, range->preamble.size - offset);
            memcpy(out, range->preamble.data + offset, count);
            continue;
        }
        count = size;
        const struct block *block = find_block(range, offset, &count);
        size_t inner_offset = offset % buffer->block_size;

        if (!block)
            return sm_fail_in(err, ESPIPE, source->path,
                              "byte %" PRIu64 " of the pipe is outside this split", offset);
        if (block->data)
            memcpy(out, block->data + inner_offset, count);
        else if (sm_read_at(buffer->scratch_fd, out, count, block->scratch_offset + inner_offset) !=
                 (ssize_t)count)
            return sm_fail_errno(err, buffer->scratch_directory, "read a scratch file");
    }
    return 0;
}

/* After a failure the caller reads and writes, which reports the error. */
static ssize_t send_range(struct sm_source *source, int fd, size_t size, uint64_t offset,
                          struct sm_error *)
{
    const struct block_range *range = source->state;
    const struct block *block = find_block(range, offset, &size);

    if (!block || !block->data)
        return 0;
    ssize_t count = write(fd, block->data + offset % range->buffer->block_size, size);

    return MAX(count, 0);
}

static void close_source(struct sm_source *source)
{
    release_range(source->state);
    free(source->state);
}

struct sm_source sm_pipe_buffer_get_live_source(struct sm_pipe_buffer *buffer)
{
    static const struct sm_source_ops ops = {.read = read_range};

    return (struct sm_source){
        .ops = &ops, .state = &buffer->live, .identity.size = buffer->size, .is_transient = true};
}

int sm_pipe_buffer_make_source(struct sm_pipe_buffer *buffer, struct sm_bytes preamble,
                               uint64_t start, uint64_t end, struct sm_source *source,
                               struct sm_error *err)
{
    static const struct sm_source_ops ops = {
        .read = read_range, .send = send_range, .close = close_source};
    struct block_range *range = sm_new(1, sizeof *range, err);

    if (!range)
        return -1;
    *range = (struct block_range){buffer, preamble, .first_index = start / buffer->block_size};
    *source =
        (struct sm_source){.ops = &ops, .state = range, .identity.size = end, .is_transient = true};
    for (uint64_t index = range->first_index; index * buffer->block_size < end; index++) {
        struct block *block = buffer->live.blocks.items[index - buffer->live.first_index];

        if (SM_PUSH(range->blocks, err, block) < 0) {
            close_source(source);
            *source = (struct sm_source){};
            return -1;
        }
        block->reference_count++;
    }
    return 0;
}
