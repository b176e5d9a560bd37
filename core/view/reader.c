/* The public record reader, struct sm_reader. */
#include "view/reader.h"

struct mate {
    struct sm_split_cursor cursor;
    size_t next_record; /* of the scanner's last record block */
    size_t record_count;
    bool is_scanning;
};

struct sm_reader {
    struct mate mates[2];
    struct mate *mate; /* supplied the last record */
    bool is_interleaved;
    uint64_t stored_size;
    uint64_t skipped;
    bool is_finished;
    struct sm_error error; /* sticky: later calls return it too */
};

struct sm_reader *sm_reader_new(struct sm_split_ref split_ref, struct sm_error *err)
{
    struct sm_reader *reader =
        sm_split_ref_check_records(split_ref, err) < 0 ? nullptr : sm_new(1, sizeof *reader, err);

    if (!reader)
        return nullptr;
    sm_split_cursor_init(&reader->mates[0].cursor, split_ref, 0);
    reader->stored_size = sm_split_cursor_get_stored_size(&reader->mates[0].cursor);
    reader->is_interleaved = sm_split_ref_is_interleaved(split_ref);
    reader->mate = &reader->mates[reader->is_interleaved];
    if (reader->is_interleaved)
        sm_split_cursor_init(&reader->mates[1].cursor, split_ref, 1);
    return reader;
}

struct sm_reader *sm_reader_open(struct sm_plan *plan, size_t split, enum sm_mate mate,
                                 struct sm_error *err)
{
    return sm_reader_new((struct sm_split_ref){plan, split, mate, .outlives_call = true}, err);
}

void sm_reader_close(struct sm_reader *reader)
{
    if (!reader)
        return;
    reader->mates[0].cursor.plan->skipped_records += reader->skipped;
    sm_split_cursor_free(&reader->mates[0].cursor);
    sm_split_cursor_free(&reader->mates[1].cursor);
    free(reader);
}

static int read_block(struct sm_reader *reader, struct mate *mate, struct sm_error *err)
{
    struct sm_split_cursor *cursor = &mate->cursor;

    while (!reader->error.code) {
        int result = mate->is_scanning ? sm_next_record_block(&cursor->scanner, cursor->plan,
                                                              &reader->skipped, err)
                                       : 0;
        if (result > 0) {
            mate->next_record = 0;
            mate->record_count = cursor->scanner.context.records.count;
            return 1;
        }
        if (result == 0)
            result = sm_split_cursor_scan_next_range(cursor, &cursor->scanner, true, err);
        mate->is_scanning = result > 0;
        reader->is_finished = result == 0;
        if (result == 0)
            return 0;
        if (result < 0)
            reader->error = *err;
    }
    return sm_fail_with(err, &reader->error);
}

int sm_reader_next(struct sm_reader *reader, struct sm_record *record, struct sm_error *err)
{
    if (reader->is_interleaved)
        reader->mate = &reader->mates[reader->mate == reader->mates];
    struct mate *mate = reader->mate;

    if (mate->next_record == mate->record_count) {
        int result = read_block(reader, mate, err);
        /* R2 must be read to its end too, for its checksum. */
        if (result == 0 && reader->is_interleaved && mate == reader->mates)
            return sm_reader_next(reader, record, err);
        if (result <= 0)
            return result;
    }
    *record = mate->cursor.scanner.context.records.items[mate->next_record];
    record->offset = sm_scanner_get_record_offset(&mate->cursor.scanner, mate->next_record++);
    return 1;
}

double sm_reader_progress(const struct sm_reader *reader)
{
    const struct sm_split_cursor *cursor = &reader->mates[0].cursor;

    if (reader->is_finished || !reader->stored_size)
        return reader->is_finished;
    return (double)sm_split_cursor_get_stored_done(cursor, cursor->scanner.now.offset) /
           (double)reader->stored_size;
}

const struct sm_file *sm_reader_get_file(const struct sm_reader *reader)
{
    return reader->mate->cursor.piece.file;
}
