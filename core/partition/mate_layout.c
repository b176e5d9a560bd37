#include "partition/mate_layout.h"

#include "base/compare.h"
#include "boundary/trailer.h"

#include <xxhash.h>

/* Writes `bytes` to the end of `data_file`, and appends their extents to `extents`. */
static int add_bytes(sm_extent_list *extents, struct sm_extent_file *data_file,
                     struct sm_bytes bytes, struct sm_error *err)
{
    struct sm_file_extent extent = sm_extent_file_reserve(data_file, bytes.size);
    struct sm_extent_cursor cursor = {.extent = &extent};

    if (sm_extent_file_write(data_file, &(sm_extent_list){&extent, 1, 1}, bytes.data, err) < 0)
        return -1;
    return sm_extent_cursor_take(&cursor, bytes.size, bytes.data, extents, err);
}

/* Removes up to `*size` bytes from the start of `extent`, subtracts them from `*size`, and
 * recomputes the hash. */
static int trim_extent(const struct sm_extent_file *data_file, struct sm_file_extent *extent,
                       size_t *size, struct sm_error *err)
{
    size_t count = MIN(*size, extent->size);
    SM_AUTO_FREE char *bytes = sm_new(extent->size, 1, err);

    *size -= count;
    extent->offset += count;
    extent->size -= count;
    if (!bytes || sm_extent_file_read(data_file, &(sm_extent_list){extent, 1, 1}, bytes, err) < 0)
        return -1;
    extent->hash = XXH3_64bits(bytes, extent->size);
    return 0;
}

static int add_trailer(sm_extent_list *extents, struct sm_extent_file *data_file,
                       struct sm_file *file, struct sm_error *err)
{
    struct sm_range trailer;
    SM_AUTO_FREE char *buffer = sm_new(SM_MAX_EXTENT_SIZE, 1, err);
    ssize_t size = 0;

    if (!buffer || sm_file_find_trailer(file, &trailer, err) < 0)
        return -1;
    while ((size = sm_stream_read(&file->stream, &trailer, buffer, SM_MAX_EXTENT_SIZE, err)) > 0)
        if (add_bytes(extents, data_file, (struct sm_bytes){buffer, (size_t)size}, err) < 0)
            return -1;
    return (int)size;
}

int sm_mate_layout_build(struct sm_sorted *sorted, size_t split_count,
                         struct sm_file *header_source, struct sm_extent_file *data_file,
                         struct sm_mate_layout *mate_layout, struct sm_error *err)
{
    sm_extent_list *extents = &mate_layout->extent_map.extents;
    struct sm_sorted_run *runs = sorted->runs.items;
    struct sm_split_offset end = {header_source->preamble.size, 0};
    /* The first record of the body has no separator before it. */
    size_t skip_size = header_source->layout.between.size;

    SM_SORT(sorted->runs, sm_compare_leading_uint64);
    if (add_bytes(extents, data_file, header_source->preamble, err) < 0)
        return -1;
    for (size_t i = 0; i < sorted->runs.count; i++) {
        while (split_count && mate_layout->end_offsets.count < runs[i].tag)
            if (SM_PUSH(mate_layout->end_offsets, err, end) < 0)
                return -1;
        for (size_t k = 0; k < runs[i].extent_count; k++) {
            struct sm_file_extent extent = sorted->extents.items[runs[i].first_extent + k];
            if ((skip_size && trim_extent(data_file, &extent, &skip_size, err) < 0) ||
                (extent.size && SM_PUSH(*extents, err, extent) < 0))
                return -1;
            end.offset += extent.size;
        }
        end.records += runs[i].records;
        if (SM_PUSH(mate_layout->end_offsets, err, end) < 0)
            return -1;
    }
    while (mate_layout->end_offsets.count < split_count)
        if (SM_PUSH(mate_layout->end_offsets, err, end) < 0)
            return -1;
    if (sm_file_has_trailer(header_source) &&
        add_trailer(extents, data_file, header_source, err) < 0)
        return -1;
    for (uint64_t i = 0, start = 0; i < extents->count; start += extents->items[i++].size)
        extents->items[i].start = start;
    return 0;
}

void sm_mate_layout_free(struct sm_mate_layout *mate_layout)
{
    free(mate_layout->extent_map.extents.items);
    free(mate_layout->extent_map.checked);
    free(mate_layout->end_offsets.items);
    *mate_layout = (struct sm_mate_layout){};
}
