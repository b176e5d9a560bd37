/* An end-of-central-directory record (EOCD) implies the offset at which its zip starts, as its own
 * offsets are relative to that. A zip stored as a member starts after its local header, and a
 * self-extracting zip after its program or at 0: neither starts where an EOCD ends. */
#include "zip/concatenation.h"

#include "codec/endian.h"

enum {
    SIGNATURE_SIZE = 4,
    EOCD_SIZE = 22,
    EOCD_DIRECTORY_SIZE_OFFSET = 12,
    EOCD_DIRECTORY_START_OFFSET = 16,
    EOCD_COMMENT_SIZE_OFFSET = 20,
    EOCD64_SIZE = 56,
    LOCATOR_SIZE = 20,
    LOCATOR_EOCD64_START_OFFSET = 8,
    /* libzip searches this far back for an EOCD. */
    SEARCH_SIZE = LOCATOR_SIZE + EOCD_SIZE + UINT16_MAX,
};

/* The last bytes before some offset in the file. */
struct tail {
    uint64_t file_offset;
    size_t size;
    char data[SEARCH_SIZE];
};

static int read_tail(struct sm_source *file, uint64_t end, struct tail *tail, struct sm_error *err)
{
    tail->size = MIN(end, sizeof tail->data);
    tail->file_offset = end - tail->size;
    return sm_source_read(file, tail->data, tail->size, tail->file_offset, err);
}

/* Finds the next EOCD from `*offset` in the tail, and sets `extent` to the file offsets of its zip.
 * extent->start wraps around if the record is inconsistent. */
static bool find_next_zip(const struct tail *tail, size_t *offset, struct sm_interval *extent)
{
    const char *record =
        memmem(tail->data + *offset, tail->size - *offset, "PK\5\6", SIGNATURE_SIZE);

    if (!record || tail->data + tail->size - record < EOCD_SIZE)
        return false;
    size_t index = (size_t)(record - tail->data);
    uint64_t relative_offset = sm_load_little_endian_64(record + EOCD_DIRECTORY_START_OFFSET, 4) +
                               sm_load_little_endian_64(record + EOCD_DIRECTORY_SIZE_OFFSET, 4);
    if (index >= LOCATOR_SIZE && memcmp(record - LOCATOR_SIZE, "PK\6\7", SIGNATURE_SIZE) == 0)
        relative_offset =
            sm_load_little_endian_64(record - LOCATOR_SIZE + LOCATOR_EOCD64_START_OFFSET, 8) +
            EOCD64_SIZE + LOCATOR_SIZE;
    *extent =
        (struct sm_interval){tail->file_offset + index - relative_offset,
                             tail->file_offset + index + EOCD_SIZE +
                                 sm_load_little_endian_64(record + EOCD_COMMENT_SIZE_OFFSET, 2)};
    *offset = index + SIGNATURE_SIZE;
    return true;
}

/* Returns the offset at which one zip ends and another starts, 0 if there is none, or -1. */
static int64_t find_zip_boundary(struct sm_source *file, struct tail *tail, struct sm_error *err)
{
    uint64_t file_size = file->identity.size;
    uint64_t last_start = 0;
    struct sm_interval zip;

    if (read_tail(file, file_size, tail, err) < 0)
        return -1;
    for (size_t offset = 0; find_next_zip(tail, &offset, &zip);) {
        /* The second zip may be truncated, and so have no EOCD. */
        if (zip.start == 0 && zip.end + SIGNATURE_SIZE <= file_size &&
            memcmp(tail->data + (zip.end - tail->file_offset), "PK\3\4", SIGNATURE_SIZE) == 0)
            return (int64_t)zip.end;
        if (zip.end == file_size && zip.start < file_size)
            last_start = zip.start;
    }
    if (last_start && read_tail(file, last_start, tail, err) < 0)
        return -1;
    for (size_t offset = 0; last_start && find_next_zip(tail, &offset, &zip);)
        if (zip.end == last_start)
            return (int64_t)last_start;
    return 0;
}

int sm_zip_check_concatenation(struct sm_source *file, struct sm_error *err)
{
    SM_AUTO_FREE struct tail *tail = malloc(sizeof *tail);
    int64_t boundary = tail ? find_zip_boundary(file, tail, err) : sm_fail_memory(err);

    if (boundary <= 0)
        return (int)boundary;
    return sm_fail_in(err, EBADMSG, file->path,
                      "at byte %" PRId64 ": one zip ends and another starts; separate them with "
                      "head -c %" PRId64 " and tail -c +%" PRId64,
                      boundary, boundary, boundary + 1);
}
