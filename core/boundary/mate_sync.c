#include "boundary/mate_sync.h"

#include "boundary/record_index.h"

#include <stdio.h>

/* Returns 1 with the next read's name, 0 at the end, or -1. */
static int read_next_name(struct sm_scanner *scanner, char name[256], struct sm_bytes *bytes,
                          struct sm_error *err)
{
    int result = 0;

    do
        result = sm_scanner_next(scanner, UINT64_MAX, err);
    while (result > 0 && !scanner->context.records.count);
    if (result > 0) {
        scanner->file->format->key(scanner->context.records.items[0].value, bytes);
        (void)snprintf(name, 256, "%.*s", (int)MIN(bytes->size, 255), bytes->data);
    }
    return result;
}

static int report_first_mismatch(struct sm_file *const files[2], struct sm_error *err)
{
    SM_CLEANUP(sm_scanner_free) struct sm_scanner first = {};
    SM_CLEANUP(sm_scanner_free) struct sm_scanner second = {};

    if (sm_scanner_start_on_body(&first, files[0], true, err) < 0 ||
        sm_scanner_start_on_body(&second, files[1], true, err) < 0)
        return -1;
    for (uint64_t record = 1;; record++) {
        char names[2][256];
        struct sm_bytes bytes[2];
        int found[2];

        if ((found[0] = read_next_name(&first, names[0], &bytes[0], err)) < 0 ||
            (found[1] = read_next_name(&second, names[1], &bytes[1], err)) < 0)
            return -1;
        if (!found[0] && !found[1])
            return sm_fail_in(err, ESTALE, files[0]->source.path,
                              "the file changed while it was read");
        if (found[0] != found[1])
            return sm_fail_in(err, EBADMSG, files[found[1]]->source.path,
                              "record %" PRIu64 " (%s) has no mate: %s ends before it", record,
                              SM_ESCAPED(names[found[1]]),
                              SM_ESCAPED(files[found[0]]->source.path));
        if (!sm_bytes_equal(bytes[0], bytes[1]))
            return sm_fail_in(err, EBADMSG, files[0]->source.path,
                              "record %" PRIu64 " is %s, but in %s it is %s", record,
                              SM_ESCAPED(names[0]), SM_ESCAPED(files[1]->source.path),
                              SM_ESCAPED(names[1]));
    }
}

/* The name digests differ, so this reads both files in lockstep to find the first mismatch. The
 * error is cached, as every later split point fails too. */
static int fail_mismatch(struct sm_file *const files[2], struct sm_error *err)
{
    struct sm_error *cached_error = files[1]->mismatch;

    if (cached_error)
        return sm_fail_with(err, cached_error);
    if (report_first_mismatch(files, err) < 0 && err->code == EBADMSG)
        sm_error_store_first(&files[1]->mismatch, err);
    return -1;
}

/* Scans R1 to `limit`, and R2 for as many records. At the end of R1, checks that R2 has no
 * further read. */
static int scan_both_mates(struct sm_file *const files[2], struct sm_scanner *first,
                           struct sm_scanner *second, struct sm_scan_limit limit,
                           struct sm_error *err)
{
    struct sm_boundary end;

    if (sm_scan_to_limit(first, files[0], limit, err) < 0)
        return -1;
    /* Parsing a read looks at what follows it, so parsing the last one completes the record
     * index. */
    bool is_last = sm_record_index_get_end(files[0], &end) && end.offset == first->now.offset;
    if (sm_scan_to_limit(second, files[1],
                         (struct sm_scan_limit){UINT64_MAX, first->now.records, is_last}, err) < 0)
        return -1;
    if (first->now.records != second->now.records ||
        first->now.accumulator != second->now.accumulator)
        return fail_mismatch(files, err);
    return 0;
}

/* Converts `*position`, a record boundary in R1, to the same boundary in `second`. */
static int map_to_mate(struct sm_range_iterator *first, struct sm_scanner *scanner,
                       struct sm_file *second, struct sm_position *position, struct sm_error *err)
{
    struct sm_file *const files[2] = {first->piece.file, second};
    int64_t offset = sm_stream_tell(&files[0]->stream, *position, err);

    if (offset < 0)
        return -1;
    /* A scan would skip any empty lines above R2's first read. */
    if ((uint64_t)offset == files[0]->preamble.size)
        return sm_stream_seek(&second->stream, second->preamble.size, position, err);
    if (scan_both_mates(files, &first->boundary_scanner, scanner,
                        (struct sm_scan_limit){(uint64_t)offset, UINT64_MAX, false}, err) < 0)
        return -1;
    *position = scanner->now.position;
    return 0;
}

int sm_mates_next(struct sm_range_iterator *first, struct sm_mate_cursor *mate_cursor,
                  struct sm_file *second, struct sm_error *err)
{
    bool is_first = first->count == 0;
    int result = sm_range_iterator_next(first, err);
    struct sm_range range = first->range;

    if (result <= 0)
        return result;
    if (!is_first)
        range.from = mate_cursor->range.to;
    if ((is_first && map_to_mate(first, &mate_cursor->scanner, second, &range.from, err) < 0) ||
        map_to_mate(first, &mate_cursor->scanner, second, &range.to, err) < 0)
        return -1;
    mate_cursor->range = range;
    return 1;
}

int sm_mates_hash_first_name(struct sm_file *file, uint64_t *digest, struct sm_error *err)
{
    SM_CLEANUP(sm_scanner_free) struct sm_scanner scanner = {};
    int result =
        sm_scan_to_limit(&scanner, file, (struct sm_scan_limit){UINT64_MAX, 1, false}, err);

    *digest = result == 0 ? scanner.now.accumulator : 0;
    return result;
}

int sm_mates_check(struct sm_file *first, struct sm_file *second, uint64_t max_records,
                   struct sm_error *err)
{
    SM_CLEANUP(sm_scanner_free) struct sm_scanner first_scanner = {};
    SM_CLEANUP(sm_scanner_free) struct sm_scanner second_scanner = {};

    return scan_both_mates((struct sm_file *[]){first, second}, &first_scanner, &second_scanner,
                           (struct sm_scan_limit){UINT64_MAX, max_records, false}, err);
}
