/* Key groups: adjacent records with equal keys, or sorted records that overlap. A split point
 * never lies inside one.
 *
 * Formats and scans handle only records. A boundary that they find is rounded to the start of a
 * group by comparing the keys around it, so keys are read only near split points and no group is
 * buffered. Overlap depends on all earlier records, so a scan accumulates their coverage in each
 * boundary. */
#pragma once

#include "boundary/scanner.h"
#include "format/common/key_extractor.h"

/* The compiled --group-by. If zeroed, each format's default grouping applies. */
struct sm_grouping {
    struct sm_key *key;
    bool is_off;
    bool ignores_overlap; /* the plan reorders records */
};

static inline bool sm_file_groups_overlaps(const struct sm_file *file,
                                           const struct sm_grouping *grouping)
{
    return file->layout.track_overlap && grouping && !grouping->key && !grouping->is_off &&
           !grouping->ignores_overlap;
}

bool sm_file_is_grouped(const struct sm_file *file, const struct sm_grouping *grouping);

/* The key of the current group, as a scan passes over records. */
struct sm_group_key {
    struct sm_key_extractor *extractor;
    struct sm_buffer value; /* of the last record that had a key */
    bool is_set;
};

/* The result of reading a record block while looking for the start of a group. */
enum sm_group_event {
    SM_GROUP_FAILED = -1,
    SM_GROUP_END_OF_FILE,
    SM_GROUP_ABANDONED, /* the search passed its limit */
    SM_GROUP_FIRST_KEY, /* no earlier key is known to compare with */
    SM_GROUP_CONTINUED,
    SM_GROUP_STARTED,
};

/* Updates `current` from the `count` records of one record block. Returns how the first record
 * relates to the previous group (FIRST_KEY, CONTINUED or STARTED), or SM_GROUP_FAILED. A record
 * without its own key continues the group. Inline, as partitioning calls it for every record. */
[[gnu::always_inline]] static inline enum sm_group_event
sm_group_key_update(struct sm_group_key *current, const struct sm_record *records, size_t count,
                    struct sm_error *err)
{
    struct sm_buffer *value = &current->value;
    enum sm_group_event event = SM_GROUP_CONTINUED;

    for (size_t i = 0; i < count; i++) {
        struct sm_bytes key;
        int kind = sm_key_extractor_get(current->extractor, &records[i], &key, err);

        if (kind < 0)
            return SM_GROUP_FAILED;
        if (kind == SM_KEY_INHERITED ||
            (current->is_set && kind != SM_KEY_UNIQUE &&
             sm_bytes_equal(key, (struct sm_bytes){value->data, value->size})))
            continue;
        if (i == 0)
            event = current->is_set ? SM_GROUP_STARTED : SM_GROUP_FIRST_KEY;
        current->is_set = true;
        value->size = 0;
        sm_buffer_add(value, key.data, key.size);
    }
    return sm_buffer_check(value, err) < 0 ? SM_GROUP_FAILED : event;
}

/* Per-thread state for rounding boundaries in any grouped file. Zero all but `grouping`. */
struct sm_grouper {
    const struct sm_grouping *grouping;
    struct sm_scanner index_scanner;
    struct sm_scanner scanner; /* reads keys */
    struct sm_file *file;
    struct sm_group_key key;
    uint64_t group_size;   /* of the last group that was read, in record blocks */
    bool has_seen_overlap; /* cleared by the caller */
};

/* Call where a group has left a split empty or over its limit. If overlap or repeated WARC captures
 * are the cause, gives one notice for the dataset. */
void sm_grouper_report_overlap(const struct sm_grouper *grouper);

void sm_grouper_free(struct sm_grouper *grouper);

/* Advances `*boundary` to the start of a group, or to the end of `file`. `search_limit` and the
 * return value are as in sm_scanner_sync. `is_scanned` says that `*boundary` came from a
 * sequential scan and so has a record count. The result must depend only on `*boundary`, or
 * adjacent splits could disagree. */
SM_MUST_USE int sm_group_round_up(struct sm_grouper *grouper, struct sm_file *file,
                                  struct sm_boundary *boundary, bool is_scanned,
                                  uint64_t search_limit, struct sm_error *err);

/* Moves `*boundary`, which came from a sequential scan, back to the start of its group, but not
 * before `minimum`. Returns 0 or -1. */
SM_MUST_USE int sm_group_round_down(struct sm_grouper *grouper, struct sm_file *file,
                                    struct sm_boundary *boundary, struct sm_boundary minimum,
                                    struct sm_error *err);

/* Returns 1 if one of the file's first `max_records` has the key, 0 if none has, or -1. It is
 * EINVAL if the file cannot have it. `*count` gains the records seen. */
SM_MUST_USE int sm_group_sample(struct sm_grouper *grouper, struct sm_file *file,
                                uint64_t max_records, uint64_t *count, struct sm_error *err);

/* Prepares `grouper` to read the keys of `file`, with no previous key. Returns 0 or -1. */
SM_MUST_USE int sm_grouper_select_file(struct sm_grouper *grouper, struct sm_file *file,
                                       struct sm_error *err);

/* Reads the next record block of grouper->scanner, which is on the selected file, and returns how
 * it relates to the previous group. */
SM_MUST_USE enum sm_group_event sm_grouper_read_block(struct sm_grouper *grouper,
                                                      struct sm_error *err);

/* Fails with E2BIG because the record or group at `start` does not fit in -C `max_bytes`. */
int sm_fail_max_bytes(const struct sm_file *file, const struct sm_grouping *grouping,
                      struct sm_boundary start, uint64_t max_bytes, struct sm_error *err);
