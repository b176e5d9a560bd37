/* A guess inside a record leads to a parse error, such as the end tag of the enclosing element. The
 * next guess follows the last record block that parsed, so the guesses climb to the top level. */
#include "boundary/scan_chunk.h"

#include "base/binary_search.h"

/* A chunk is given up once its failed parses have read this much, each counting as a page or more.
 * So a speculative scan is linear in the chunk's size. */
constexpr uint64_t MAX_WASTED_SIZE = 512 * SM_KIB;
constexpr uint64_t MIN_FAILURE_SIZE = 4 * SM_KIB;

/* Returns the size of the rest of the unit at `position` if that is at most `size`, or else -1. A
 * decoding error also gives -1, and is left for the scan to report. */
static int64_t find_unit_end(struct sm_stream *stream, struct sm_position position, uint64_t size)
{
    struct sm_position ahead = position;
    uint64_t unit_bit = position.unit_bit;
    struct sm_error ignored;

    if (sm_stream_advance(stream, &ahead, size, &ignored) < 0 || ahead.unit_bit == unit_bit)
        return -1;
    int64_t rest_size = sm_stream_measure_rest_of_unit(stream, &position, ahead, &ignored);
    return position.unit_bit == unit_bit ? rest_size : 0;
}

int sm_scanner_step(struct sm_scanner *scanner, struct sm_scan_limit limit, bool has_unit_grid,
                    struct sm_error *err)
{
    struct sm_file *file = scanner->file;
    struct sm_boundary now = scanner->now;
    uint64_t spacing = file->io->unit_size;
    uint64_t size = (sm_get_warm_up_size(file) + spacing - now.position.offset % spacing) % spacing;

    if (has_unit_grid) {
        int64_t rest_size =
            find_unit_end(&file->stream, now.position, MIN(size, limit.offset - now.offset));
        if (rest_size >= 0)
            size = (uint64_t)rest_size + sm_get_warm_up_size(file);
    }
    return sm_scanner_count(scanner, limit, now.offset + size, err);
}

/* Adds the scanner's boundary as a guess, then the end of each step up to the chunk's end. Returns
 * 0, or -1 if a step fails. */
static int scan_from_guess(struct sm_scan_chunk *chunk, const struct sm_speculation *speculation,
                           struct sm_error *err)
{
    struct sm_scanner *scanner = &chunk->scanner;
    /* The previous chunk's scan reads into the first page too, so that must not be dropped. */
    uint64_t shared_end = scanner->now.offset + scanner->file->io->runtime.tuning.page_size;
    int is_at_end = 0;

    for (bool is_guess = true; is_at_end >= 0; is_guess = false) {
        if (sm_scanner_update_position(scanner, err) < 0 ||
            SM_PUSH(chunk->boundaries, err, (struct sm_chunk_boundary){scanner->now, is_guess}) < 0)
            return -1;
        if (is_at_end || speculation->is_stopped ||
            !sm_position_is_before(scanner->now.position, chunk->end))
            return 0;
        scanner->unread.drop_behind = speculation->drop_behind && scanner->now.offset >= shared_end;
        is_at_end = sm_scanner_step(scanner, chunk->limit, scanner->file->stream.codec, err);
    }
    return -1;
}

void sm_scan_chunk_speculate(struct sm_scan_chunk *chunk, const struct sm_speculation *speculation)
{
    struct sm_scanner *scanner = &chunk->scanner;
    struct sm_boundary from = {.position = chunk->start, .offset = chunk->start.offset};
    struct sm_error ignored;

    chunk->boundaries.count = 0;
    scanner->validates = speculation->validates;
    scanner->speculative_window_size = speculation->max_window_size;
    for (uint64_t wasted_size = 0; wasted_size < MAX_WASTED_SIZE; from = scanner->now) {
        sm_scanner_start_at(scanner, speculation->file, from);
        if (sm_scanner_sync_with(scanner, speculation->guess_boundary, chunk->search_limit,
                                 &ignored) <= 0 ||
            scan_from_guess(chunk, speculation, &ignored) == 0 || speculation->is_certain ||
            sm_scanner_update_position(scanner, &ignored) < 0)
            return;
        wasted_size += MAX(scanner->window.size, MIN_FAILURE_SIZE);
    }
}

const struct sm_chunk_boundary *sm_scan_chunk_find(const struct sm_scan_chunk *chunk,
                                                   struct sm_position position)
{
    const struct sm_chunk_boundary *items = chunk->boundaries.items;

    SM_PARTITION_POINT(count, chunk->boundaries.count,
                       !sm_position_is_before(position, items[i].boundary.position))
    if (!count || sm_position_is_before(items[count - 1].boundary.position, position))
        return nullptr;
    return &items[count - 1];
}

void sm_scan_chunk_free(struct sm_scan_chunk *chunk)
{
    sm_scanner_free(&chunk->scanner);
    free(chunk->boundaries.items);
}
