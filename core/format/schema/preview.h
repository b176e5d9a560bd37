/* What `info` shows of a file's content: its properties, its columns and its first records. */
#pragma once

#include "base/string_pool.h"

enum { SM_PREVIEW_ROWS = 5, SM_PREVIEW_CELL_SIZE = 4096 };

struct sm_preview_column {
    struct sm_bytes name;
    struct sm_bytes type; /* empty if the format has no types */
    unsigned type_mask;   /* for formats that infer `type`: a bit for each type seen */
    struct sm_bytes cells[SM_PREVIEW_ROWS];
};

struct sm_preview_property {
    const char *name; /* a constant, in snake case */
    struct sm_bytes value;
};

/* Starts as SM_PREVIEW_INIT. It owns copies of all text. A failed allocation sets `failed` and
 * leaves the item out, so a series of additions needs one check. */
struct sm_preview {
    struct sm_string_pool pool;
    SM_ARRAY(struct sm_preview_property) properties;
    SM_ARRAY(struct sm_preview_column) columns;
    size_t max_cell_count;                    /* the columns after these have no cells */
    struct sm_bytes records[SM_PREVIEW_ROWS]; /* shown if there are no columns */
    size_t record_count; /* added so far; only the first SM_PREVIEW_ROWS are stored */
    bool failed;
};

#define SM_PREVIEW_INIT                                                                            \
    ((struct sm_preview){.pool = SM_STRING_POOL_INIT, .max_cell_count = SIZE_MAX})

void sm_preview_free(struct sm_preview *preview);

void sm_preview_add_property(struct sm_preview *preview, const char *name, struct sm_bytes value);
void sm_preview_add_number(struct sm_preview *preview, const char *name, uint64_t number);
void sm_preview_add_column(struct sm_preview *preview, struct sm_bytes name, struct sm_bytes type);

/* Adds columns, named by their numbers from 1, until there are `count`. */
void sm_preview_widen(struct sm_preview *preview, size_t count);

/* Set the cell of the current record in column `column_index`, which is added if absent, or the
 * record's own text. They keep SM_PREVIEW_CELL_SIZE bytes of `value`. The caller then increments
 * `record_count`. */
void sm_preview_set_cell(struct sm_preview *preview, size_t column_index, struct sm_bytes value);
void sm_preview_set_record(struct sm_preview *preview, struct sm_bytes value);

/* Returns a copy of `text` that lives as long as `preview`. */
struct sm_bytes sm_preview_copy_text(struct sm_preview *preview, struct sm_bytes text);

static inline size_t sm_preview_get_cell_count(const struct sm_preview *preview)
{
    return MIN(preview->columns.count, preview->max_cell_count);
}

static inline size_t sm_preview_get_row_count(const struct sm_preview *preview)
{
    return MIN(preview->record_count, SM_PREVIEW_ROWS);
}
