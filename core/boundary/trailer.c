#include "boundary/trailer.h"

#include "boundary/record_index.h"

int64_t sm_file_find_trailer(struct sm_file *file, struct sm_range *trailer, struct sm_error *err)
{
    [[gnu::cleanup(sm_scanner_free)]] struct sm_scanner scanner = {};

    if (sm_scan_to_limit(&scanner, file, SM_SCAN_TO_END, err) < 0)
        return -1;
    *trailer = (struct sm_range){scanner.now.position, sm_stream_get_end(&file->stream), false};
    return sm_stream_measure_distance(&file->stream, trailer->from, trailer->to, err);
}

static int64_t measure_generated_trailer(struct sm_file *file, uint64_t from, uint64_t to,
                                         struct sm_error *err)
{
    struct sm_excerpt excerpt = sm_slice_excerpt(sm_file_get_excerpt(file), from, to);
    [[gnu::cleanup(sm_buffer_free)]] struct sm_buffer generated = {};
    [[gnu::cleanup(sm_envelope_free)]] struct sm_envelope envelope = {};

    if (sm_envelope_open(&envelope, excerpt, err) < 0 ||
        sm_envelope_close(&envelope, file->format, sm_formats_get_options(file->formats),
                          file->source.path, &generated, err) < 0)
        return -1;
    uint64_t size = generated.size;
    for (size_t i = 0; i < excerpt.chapter_count; i++)
        size += excerpt.chapters[i].closing_size;
    return (int64_t)size;
}

int64_t sm_file_get_max_trailer_size(struct sm_file *file, uint64_t from, uint64_t to,
                                     struct sm_error *err)
{
    struct sm_boundary end = {.offset = UINT64_MAX};
    struct sm_range trailer;

    if (!sm_file_has_trailer(file))
        return 0;
    (void)sm_record_index_get_end(file, &end);
    bool has_own =
        file->layout.repeats_trailer ||
        (to == end.offset && (!file->format->has_contents || from == file->preamble.size));
    int64_t own_size = has_own ? sm_file_find_trailer(file, &trailer, err) : 0;
    int64_t size = own_size < 0 ? -1 : measure_generated_trailer(file, from, to, err);
    return size < 0 ? -1 : MAX(size, own_size);
}
