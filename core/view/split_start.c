/* Describes where a split starts in its input file, for error messages. */
#include "boundary/record_index.h"
#include "splitmount_stream.h"
#include "view/split_cursor.h"

/* The most stored bytes that are scanned only to number a record. */
constexpr uint64_t MAX_PLAIN_SCAN_SIZE = 256 * SM_MIB;
constexpr uint64_t MAX_COMPRESSED_SCAN_SIZE = 64 * SM_MIB;

/* Moves `cursor` to its first range that has bytes. Returns 1, 0 if there is none, or -1. */
static int find_first_range(struct sm_split_cursor *cursor, struct sm_error *err)
{
    int result = 0;

    while (result == 0 && sm_split_cursor_next_piece(cursor, true, false))
        do
            result = sm_split_cursor_next_range(cursor, err);
        while (result > 0 && !sm_position_is_before(cursor->range.from, cursor->range.to));
    return result;
}

/* A file that needs a sequential scan has been scanned up to the piece already. */
static bool is_cheap_to_count(const struct sm_piece *piece)
{
    struct sm_boundary end;

    return piece->start <=
               (piece->file->stream.codec ? MAX_COMPRESSED_SCAN_SIZE : MAX_PLAIN_SCAN_SIZE) ||
           sm_file_needs_sequential_scan(piece->file) || sm_record_index_get_end(piece->file, &end);
}

static int append_start(struct sm_split_cursor *cursor, struct sm_buffer *out, struct sm_error *err)
{
    struct sm_file *file = cursor->piece.file;
    struct sm_position position = cursor->range.from;
    const char *path = SM_ESCAPED(file->source.path);
    const char *unit = file->stream.codec ? "decoded byte" : "byte";

    if (file->layout.whole) {
        sm_buffer_printf(out, "the start of %s", path);
    } else if (is_cheap_to_count(&cursor->piece)) {
        int64_t offset = sm_stream_tell(&file->stream, position, err);

        if (offset < 0 ||
            sm_scan_to_limit(&cursor->scanner, file,
                             (struct sm_scan_limit){(uint64_t)offset, UINT64_MAX, false}, err) < 0)
            return -1;
        sm_buffer_printf(out, "record %" PRIu64 " (%s %" PRId64 ") of %s",
                         cursor->scanner.now.records + 1, unit, offset, path);
    } else if (position.unit_bit == 0) {
        sm_buffer_printf(out, "%s %" PRIu64 " of %s", unit, position.offset, path);
    } else {
        sm_buffer_printf(out, "the block at compressed byte %" PRIu64 " of %s",
                         position.unit_bit / 8, path);
    }
    return 0;
}

char *sm_split_describe_start(struct sm_plan *plan, size_t split, enum sm_mate mate,
                              struct sm_error *err)
{
    struct sm_split_ref split_ref = {plan, split, mate, .outlives_call = true};
    struct sm_split_cursor cursor;
    struct sm_buffer text = {};

    if (sm_split_ref_check(split_ref, err) < 0)
        return nullptr;
    if (sm_is_copying(&plan->settings) || sm_plan_is_streamed(plan))
        return sm_copy_string("", err);
    sm_split_cursor_init(&cursor, split_ref, 0);
    int result = find_first_range(&cursor, err);

    if (result > 0)
        result = append_start(&cursor, &text, err);
    sm_split_cursor_free(&cursor);
    sm_buffer_printf(&text, "%s", "");
    if (result < 0 || sm_buffer_check(&text, err) < 0)
        sm_buffer_free(&text);
    return text.data;
}
