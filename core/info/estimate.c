/* A file's estimate is the record density at its start times its decoded size. In uncompressed
 * text, where counters and dates make later lines longer, that is corrected by the density of
 * newlines in evenly spaced probes, which need no record boundary.
 *
 * Of many files, a few are drawn with probability proportional to size, and the mean of their
 * records per stored byte is applied to all. A file counts for the unopened files that it
 * represents too. */
#include "info/estimate.h"

#include "base/parallel.h"
#include "boundary/record_count.h"
#include "boundary/record_index.h"
#include "codec/xz_index.h"
#include "info/head_reader.h"
#include "remote_source/remote_file.h"

enum {
    MAX_SAMPLED_FILES = 32,
    MAX_INDEX_MISSES = 64,
    /* Shared by the sampled files of a group. */
    MIN_SAMPLED_RECORDS = 2048,
    PROBE_COUNT = 16,
};

constexpr size_t SAMPLE_SIZE = 512 * SM_KIB;
constexpr size_t MAX_SAMPLE_SIZE = 8 * SM_MIB;
constexpr size_t PROBE_SIZE = 32 * SM_KIB;
constexpr size_t MAX_PROBED_LINE_SIZE = SM_KIB;

struct sample {
    struct sm_file *file;
    double weight; /* of its counts in the group's */
    struct sm_quantity record_count;
    struct sm_quantity decoded_size;
};

struct sampling {
    struct sample samples[MAX_SAMPLED_FILES];
    size_t count;
};

struct probes {
    struct sm_source *source;
    uint64_t start;
    uint64_t spacing;
    _Atomic uint64_t newline_count;
};

static int read_probe(void *context, size_t index, struct sm_error *err)
{
    struct probes *probes = context;
    uint64_t offset = probes->start + index * probes->spacing + (probes->spacing - PROBE_SIZE) / 2;
    char bytes[PROBE_SIZE];
    uint64_t count = 0;

    if (sm_source_read(probes->source, bytes, sizeof bytes, offset, err) < 0)
        return -1;
    for (size_t i = 0; i < sizeof bytes; i++)
        count += bytes[i] == '\n';
    probes->newline_count += count;
    return 0;
}

/* Sets `*density` to the records per byte after those that `reader` has read. */
static int measure_density(const struct sm_head_reader *reader, size_t probe_count, double *density,
                           struct sm_error *err)
{
    struct sm_file *file = reader->file;
    uint64_t read_size = reader->offset - file->preamble.size;
    struct probes probes = {
        &file->source, reader->offset,
        .spacing = (reader->stored_end - MIN(reader->offset, reader->stored_end)) / probe_count};

    *density = (double)reader->record_count / (double)read_size;
    if (file->stream.codec || !file->layout.terminator.size || probes.spacing < PROBE_SIZE ||
        reader->newline_count <= read_size / MAX_PROBED_LINE_SIZE)
        return 0;
    if (sm_parallel_for(sm_source_get_remote_object(&file->source) ? probe_count : 1, probe_count,
                        read_probe, &probes, err) < 0)
        return -1;
    *density = (double)probes.newline_count / (double)(probe_count * PROBE_SIZE) *
               (double)reader->record_count / (double)reader->newline_count;
    return 0;
}

/* A codec with a long window compresses better as that fills, so it needs a long sample. xz is too
 * slow for that, and states its decoded size. */
static size_t get_sample_size(const struct sm_head_reader *reader)
{
    const struct sm_codec *codec = reader->file->stream.codec;

    if (!codec)
        return reader->stored_end <= 2 * SAMPLE_SIZE ? 2 * SAMPLE_SIZE : SAMPLE_SIZE;
    return codec->small_units || codec->detect == sm_xz_detect ? SAMPLE_SIZE : reader->max_size / 2;
}

/* Reads until `reader` has a sample for one of `share_count` files, or all of a small file. */
static int read_records(struct sm_head_reader *reader, size_t share_count, struct sm_error *err)
{
    const struct sm_file *file = reader->file;
    size_t size = get_sample_size(reader);
    int result = sm_head_reader_fill(reader, size, err) < 0 ? -1 : 1;

    while (result > 0 && (reader->offset - file->preamble.size < size ||
                          reader->record_count < MIN_SAMPLED_RECORDS / share_count ||
                          sm_head_reader_get_window(reader).last))
        result = sm_head_reader_next(reader, true, err);
    return MIN(result, 0);
}

static int read_sample(void *context, size_t index, struct sm_error *err)
{
    struct sampling *sampling = context;
    struct sample *sample = &sampling->samples[index];
    struct sm_file *file = sample->file;
    SM_CLEANUP(sm_head_reader_free)
    struct sm_head_reader reader = {file, file->source.identity.size,
                                    .max_size =
                                        MAX(MAX_SAMPLE_SIZE / sampling->count, 4 * SAMPLE_SIZE)};
    double density = 0;

    int is_exact = sm_head_reader_estimate_size(&reader, get_sample_size(&reader),
                                                &sample->decoded_size.value, err);
    if (is_exact < 0)
        return -1;
    sample->decoded_size.accuracy = is_exact ? SM_EXACT : SM_ESTIMATED;
    sample->record_count = (struct sm_quantity){1, SM_EXACT};
    if (sm_file_is_one_record(file))
        return 0;
    if (read_records(&reader, sampling->count, err) < 0)
        return -1;
    sample->record_count = (struct sm_quantity){reader.record_count, SM_EXACT};
    if (reader.is_complete)
        return 0;
    sample->record_count.accuracy = reader.record_count ? SM_ESTIMATED : SM_UNKNOWN;
    if (reader.record_count &&
        measure_density(&reader, MAX(PROBE_COUNT / sampling->count, 2), &density, err) < 0)
        return -1;
    uint64_t unread_size =
        sample->decoded_size.value - MIN(reader.offset, sample->decoded_size.value);
    sample->record_count.value += (uint64_t)MIN(density * (double)unread_size + 0.5, 0x1p62);
    return 0;
}

/* Returns the stored size of `file` and the files that it represents. */
static uint64_t get_total_size(const struct sm_file *file)
{
    return file->source.identity.size + file->represented_size;
}

/* Extrapolates `value`, which is exact for `file`, to the files that it represents. */
static struct sm_quantity extrapolate_count(const struct sm_file *file, uint64_t value)
{
    if (!file->represented_size)
        return (struct sm_quantity){value, SM_EXACT};
    double scale = (double)get_total_size(file) / (double)MAX(file->source.identity.size, 1);

    return (struct sm_quantity){(uint64_t)MIN((double)value * scale + 0.5, 0x1p62), SM_ESTIMATED};
}

/* Adds the counts of `file`, and of the files that it represents, to `group`. */
static void add_counts(struct sm_info_group *group, const struct sm_file *file,
                       uint64_t record_count, uint64_t decoded_size)
{
    sm_quantity_add(
        &group->record_count,
        sm_file_is_one_record(file)
            ? (struct sm_quantity){record_count * (1 + file->represented_count), SM_EXACT}
            : extrapolate_count(file, record_count));
    sm_quantity_add(&group->decoded_size,
                    file->stream.codec
                        ? extrapolate_count(file, decoded_size)
                        : (struct sm_quantity){decoded_size + file->represented_size, SM_EXACT});
}

/* Adds the counts of `file` to `group` if they are known without reading its records. */
static bool add_evident_counts(struct sm_info_group *group, const struct sm_file *file)
{
    uint64_t record_count = sm_file_is_one_record(file);

    if (file->is_empty || !file->has_body) {
        add_counts(group, file, 0, file->preamble.size);
        return true;
    }
    if (file->stream.codec || !(sm_file_is_one_record(file) || file->format->has_contents))
        return false;
    for (size_t i = 0; !file->layout.whole && i < file->row_groups.count; i++)
        record_count += file->row_groups.items[i].records;
    add_counts(group, file, record_count, file->source.identity.size);
    return true;
}

/* The same, from a complete record index, which ends before any trailer. */
static bool add_indexed_counts(struct sm_info_group *group, struct sm_file *file)
{
    struct sm_boundary end;

    if (!sm_record_index_get_end(file, &end))
        return false;
    add_counts(group, file, end.records,
               file->stream.codec ? end.offset : file->source.identity.size);
    if (file->stream.codec && sm_file_has_trailer(file))
        group->decoded_size.accuracy = SM_ESTIMATED;
    return true;
}

/* Draws from `files`, whose total sizes add up to `total_size`, at equal intervals of that. */
static void draw_files(struct sampling *sampling, struct sm_file *const *files, size_t file_count,
                       uint64_t total_size)
{
    double interval = (double)total_size / (double)MAX_SAMPLED_FILES;
    uint64_t end = 0;

    for (size_t i = 0, draw_count = 0; i < file_count; i++) {
        double size = (double)files[i]->source.identity.size;
        double weight =
            file_count <= MAX_SAMPLED_FILES ? (double)get_total_size(files[i]) / size : 0;

        end += get_total_size(files[i]);
        for (; file_count > MAX_SAMPLED_FILES && draw_count < MAX_SAMPLED_FILES &&
               ((double)draw_count + 0.5) * interval < (double)end;
             draw_count++)
            weight += interval / size;
        if (weight > 0)
            sampling->samples[sampling->count++] = (struct sample){files[i], .weight = weight};
    }
}

static int estimate_files(struct sm_info_group *group, struct sm_file *const *files,
                          size_t file_count, struct sm_error *err)
{
    struct sampling sampling = {};
    uint64_t stored_size = 0;
    size_t total_count = file_count;
    double record_count = 0.5;
    double decoded_size = 0.5;

    for (size_t i = 0; i < file_count; i++) {
        stored_size += get_total_size(files[i]);
        total_count += files[i]->represented_count;
    }
    draw_files(&sampling, files, file_count, stored_size);
    struct sm_quantity records = {.accuracy =
                                      sampling.count < total_count ? SM_ESTIMATED : SM_EXACT};
    struct sm_quantity decoded = records;

    if (sm_parallel_for(sm_get_sampling_thread_count(files[0]), sampling.count, read_sample,
                        &sampling, err) < 0)
        return -1;
    for (const struct sample *sample = sampling.samples; sample < sampling.samples + sampling.count;
         sample++) {
        record_count += sample->weight * (double)sample->record_count.value;
        decoded_size += sample->weight * (double)sample->decoded_size.value;
        records.accuracy = MAX(records.accuracy, sample->record_count.accuracy);
        decoded.accuracy = MAX(decoded.accuracy, sample->decoded_size.accuracy);
    }
    records.value = (uint64_t)MIN(record_count, 0x1p62);
    decoded.value = (uint64_t)MIN(decoded_size, 0x1p62);
    sm_quantity_add(&group->record_count, sm_file_is_one_record(files[0])
                                              ? (struct sm_quantity){total_count, SM_EXACT}
                                              : records);
    sm_quantity_add(&group->decoded_size,
                    files[0]->stream.codec ? decoded : (struct sm_quantity){stored_size, SM_EXACT});
    return 0;
}

int sm_info_group_estimate_counts(struct sm_info_group *group, struct sm_error *err)
{
    SM_AUTO_FREE SM_ARRAY(struct sm_file *) uncounted = {};

    for (size_t i = 0; i < group->file_count; i++) {
        struct sm_file *file = group->files[i];

        if (!add_evident_counts(group, file) &&
            !(uncounted.count < MAX_INDEX_MISSES && add_indexed_counts(group, file)) &&
            SM_PUSH(uncounted, err, file) < 0)
            return -1;
    }
    return uncounted.count ? estimate_files(group, uncounted.items, uncounted.count, err) : 0;
}

int sm_info_group_count_records(struct sm_info_group *group, struct sm_error *err)
{
    SM_AUTO_FREE SM_ARRAY(struct sm_file *) uncounted = {};

    for (size_t i = 0; i < group->file_count; i++) {
        struct sm_file *file = group->files[i];

        if (add_evident_counts(group, file))
            sm_progress_advance(&file->io->runtime, file->source.identity.size);
        else if (SM_PUSH(uncounted, err, file) < 0)
            return -1;
    }
    if (sm_count_records(uncounted.items, uncounted.count, false, err) < 0)
        return -1;
    for (size_t i = 0; i < uncounted.count; i++) {
        struct sm_file *file = uncounted.items[i];
        struct sm_boundary end = {.records = 1};
        int64_t size = sm_stream_tell(&file->stream, sm_stream_get_end(&file->stream), err);

        if (size < 0)
            return -1;
        (void)sm_record_index_get_end(file, &end);
        add_counts(group, file, end.records, (uint64_t)size);
    }
    return 0;
}
