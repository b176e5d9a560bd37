#include "gather/spool.h"

#include "base/temp_file.h"
#include "base/writer.h"

#include <sys/mman.h>
#include <unistd.h>

constexpr size_t COPY_SIZE = 32 * SM_KIB;

static const struct sm_output_class empty_output = {SM_OUTPUT_AMBIGUOUS, .description = "empty",
                                                    .has_no_records = true};

/* The name and the output follow it in a queue. */
struct entry_header {
    uint64_t name_size; /* with its NUL */
    uint64_t output_size;
    const struct sm_codec *codec;
    uint64_t has_no_records;
};

int sm_spool_append(void *context, struct sm_bytes bytes, struct sm_error *err)
{
    struct sm_spool *spool = context;

    if (!bytes.size)
        return 0;
    if (!spool->size && (spool->fd = sm_temp_file_open(sm_get_temporary_directory())) < 0)
        return sm_fail_errno(err, sm_get_temporary_directory(), "keep an output (see TMPDIR)");
    spool->size += bytes.size;
    if (sm_write_all(spool->fd, bytes.data, bytes.size) < 0)
        return sm_fail_errno(err, sm_get_temporary_directory(), "keep an output (see TMPDIR)");
    return 0;
}

void sm_spool_clear(struct sm_spool *spool)
{
    if (spool->size)
        close(spool->fd);
    *spool = (struct sm_spool){};
}

void sm_spooled_clear(struct sm_spooled_output *output)
{
    if (output->content.size)
        munmap((void *)output->content.data, output->content.size);
    sm_spool_clear(&output->stored);
    *output = (struct sm_spooled_output){};
}

/* `decompressor` is open on `output`, and still holds all it has decoded. */
static int finish_loading(struct sm_spooled_output *output, struct sm_decompressor *decompressor,
                          const char *name, struct sm_error *err)
{
    SM_CLEANUP(sm_spool_clear) struct sm_spool decoded = {}; /* the mapping keeps its file */
    struct sm_spool *spool = output->codec ? &decoded : &output->stored;

    if (output->codec &&
        sm_decompressor_drain(decompressor, (struct sm_writer){sm_spool_append, spool}, err) < 0)
        return -1;
    /* The file is our own, so nobody can shorten it under the mapping. */
    void *mapping =
        spool->size ? mmap(nullptr, spool->size, PROT_READ, MAP_SHARED, spool->fd, 0) : nullptr;
    if (mapping == MAP_FAILED)
        return sm_fail_errno(err, name, "read");
    output->content = (struct sm_bytes){mapping, spool->size};
    return 0;
}

int sm_spooled_load(struct sm_spooled_output *output, const char *name, struct sm_error *err)
{
    SM_CLEANUP(sm_decompressor_free) struct sm_decompressor decompressor = {};

    if (output->content.size)
        return 0;
    if (sm_decompressor_open(&decompressor, output->codec, output->stored.fd, name, err) < 0)
        return -1;
    return finish_loading(output, &decompressor, name, err);
}

static bool can_compress(const struct sm_codec *codec)
{
    struct sm_error err;
    struct sm_compressor *compressor = sm_compressor_open(codec->name, (struct sm_writer){}, &err);
    bool is_supported = compressor || err.code != ENOTSUP;

    sm_compressor_close(compressor);
    return is_supported;
}

int sm_spooled_classify(struct sm_spooled_output *output, const char *name,
                        const struct sm_input_profile *profile, bool follows_stream,
                        struct sm_output_class *class, struct sm_error *err)
{
    SM_CLEANUP(sm_decompressor_free) struct sm_decompressor decompressor = {};
    const struct sm_buffer *head = &decompressor.decoded;

    if (sm_decompressor_read_head(&decompressor, output->stored.fd, name, SM_OUTPUT_HEAD_SIZE,
                                  err) < 0)
        return -1;
    output->codec = decompressor.codec;
    if (head->size == SM_OUTPUT_HEAD_SIZE) {
        *class = sm_classify_output(profile, (struct sm_window){head->data, head->size, false, 0},
                                    follows_stream);
        if (class->kind == SM_OUTPUT_STREAM)
            return 0;
    }
    if (finish_loading(output, &decompressor, name, err) < 0)
        return -1;

    struct sm_window content = {output->content.data, output->content.size, true, 0};
    *class = content.size ? sm_classify_output(profile, content, follows_stream) : empty_output;
    if (output->codec && class->kind == SM_OUTPUT_CONTAINER && !can_compress(output->codec))
        *class = (struct sm_output_class){
            SM_OUTPUT_UNMERGEABLE,
            .description =
                "a container in a codec that splitmount cannot write (it writes gzip and zstd)"};
    return 0;
}

static int read_next(const struct sm_spool *spool, uint64_t *offset, void *buffer, size_t size,
                     struct sm_error *err)
{
    if (sm_read_at(spool->fd, buffer, size, *offset) != (ssize_t)size)
        return sm_fail_errno(err, sm_get_temporary_directory(), "read a waiting output");
    *offset += size;
    return 0;
}

static int copy_next(const struct sm_spool *source, uint64_t *offset, uint64_t size,
                     struct sm_spool *destination, struct sm_error *err)
{
    char buffer[COPY_SIZE];

    for (uint64_t end = *offset + size; *offset < end;) {
        struct sm_bytes bytes = {buffer, MIN(end - *offset, sizeof buffer)};

        if (read_next(source, offset, buffer, bytes.size, err) < 0 ||
            sm_spool_append(destination, bytes, err) < 0)
            return -1;
    }
    return 0;
}

int sm_spool_enqueue(struct sm_spool *queue, const struct sm_spooled_output *output,
                     const char *name, struct sm_error *err)
{
    struct entry_header header = {strlen(name) + 1, output->stored.size, output->codec,
                                  output->has_no_records};

    if (sm_spool_append(queue, (struct sm_bytes){(const char *)&header, sizeof header}, err) < 0 ||
        sm_spool_append(queue, (struct sm_bytes){name, header.name_size}, err) < 0)
        return -1;
    return copy_next(&output->stored, &(uint64_t){}, header.output_size, queue, err);
}

int sm_spool_dequeue(const struct sm_spool *queue, uint64_t *offset,
                     struct sm_spooled_output *output, char name[PATH_MAX], struct sm_error *err)
{
    struct entry_header header;

    if (read_next(queue, offset, &header, sizeof header, err) < 0 ||
        read_next(queue, offset, name, header.name_size, err) < 0)
        return -1;
    output->codec = header.codec;
    output->has_no_records = header.has_no_records;
    return copy_next(queue, offset, header.output_size, &output->stored, err);
}
