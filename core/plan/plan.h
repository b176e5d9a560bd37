/* The internal representation of a plan, which is a list of splits of a dataset. Functions that
 * return int return 0, or -1 with `err` filled. */
#pragma once

#include "boundary/key_group.h"
#include "plan/by_bytes.h"

struct sm_explicit_split {
    size_t index;
    size_t first_piece;
    size_t piece_count;
    const char *hosts;    /* comma-separated */
    uint32_t partition;   /* if the plan assigns records to partitions; see partitions.h */
    uint32_t part_number; /* within the partition */
};

#define SM_DEFAULT_HOSTS "localhost"

struct sm_plan {
    struct sm_options *options;
    struct sm_settings settings;
    struct sm_dataset *dataset;     /* the input */
    struct sm_dataset *own_dataset; /* the same, if it is closed with the plan */
    struct sm_dataset *divided;     /* owns the pieces' files: `dataset`, its sample or a copy */
    struct sm_context *runtime;     /* the dataset's */
    struct sm_grouping grouping;
    struct sm_reordering *reordering;   /* backs `divided` if records are reordered */
    struct sm_segmenter *segmenter;     /* of a streamed plan; see streamed.h */
    struct sm_round_robin *round_robin; /* if a pipe's records go straight to the splits */
    struct sm_plan *parent;             /* the streamed plan that this is one split of */
    bool is_sent_once;                  /* it comes from sm_plan_open_for_send */
    bool defers_sample;                 /* its splits have only headers; see sample.h */

    /* If `calculator` has a dataset, it computes splits on demand. Otherwise `splits` lists them.
     */
    struct sm_split_calculator calculator;
    SM_ARRAY(struct sm_explicit_split) splits;
    SM_ARRAY(struct sm_piece) pieces;
    SM_ARRAY(struct sm_bytes) keys; /* one for each partition, or none */
    sm_string_list directories;     /* likewise */
    size_t split_count;
    size_t split_total;
    uint64_t stored_size;
    uint64_t digest;
    uint64_t split_digest; /* as `digest`, but of no file's ctime; 0 if the plan was loaded */
    sm_string_list host_lists;
    struct sm_buffer summary;
    _Atomic uint64_t skipped_records;
    atomic_size_t next_checked_file; /* see sm_split_check */
};

/* Whether each partition has a key: a value of --key, or the name of a set. */
static inline bool sm_names_partitions_by_key(const struct sm_settings *settings)
{
    return settings->weights.count ? settings->weights.names.count > 0
                                   : settings->key && !settings->splits;
}

/* Whether each partition is a directory. */
static inline bool sm_assigns_directories(const struct sm_settings *settings)
{
    return settings->partition_by || settings->weights.names.count || sm_has_two_levels(settings);
}

/* Returns the key of the split at `position`. Its `data` is null if the plan has no keys. */
static inline struct sm_bytes sm_split_get_key(const struct sm_plan *plan, size_t position)
{
    return plan->keys.count ? plan->keys.items[plan->splits.items[position].partition]
                            : (struct sm_bytes){};
}

/* Returns the number of files, or pieces, in a row of mates. */
static inline size_t sm_plan_get_mate_count(const struct sm_plan *plan)
{
    return plan->dataset->mate_count;
}

/* One split, whether it is explicit or computed. */
struct sm_split {
    size_t index;
    size_t piece_count; /* in rows of mates, as the files are */
    const char *hosts;
    const struct sm_dataset *dataset;
    const struct sm_piece *pieces; /* if null, computed from `span` */
    struct sm_input_span span;
};

/* Returns the split at `position`, which is below `plan->split_count`. */
struct sm_split sm_plan_get_split(const struct sm_plan *plan, size_t position);

static inline struct sm_piece sm_split_get_piece(const struct sm_split *split, size_t number)
{
    return split->pieces ? split->pieces[number]
                         : sm_input_span_get_piece(split->dataset, &split->span, number);
}

/* Returns the piece in `column` of `row`; see sm_get_column. */
static inline struct sm_piece sm_split_get_row_piece(const struct sm_split *split, size_t row,
                                                     size_t column)
{
    return sm_split_get_piece(split, row * split->dataset->mate_count + column);
}

/* Returns the first non-empty file of the split at `position`, or else its last file. */
const struct sm_file *sm_split_get_header_source(const struct sm_plan *plan, size_t position);

/* Attaches `dataset` to `plan`, whose settings have been read, and compiles --group-by. */
SM_MUST_USE int sm_plan_attach(struct sm_plan *plan, struct sm_dataset *dataset,
                               struct sm_error *err);

/* Appends an explicit split with no pieces. Fails with E2BIG above SM_MAX_SPLITS. */
SM_MUST_USE int sm_plan_add_split(struct sm_plan *plan, struct sm_error *err);
/* Appends `piece`, or the pieces of `span`, to the last split. */
SM_MUST_USE int sm_plan_add_piece(struct sm_plan *plan, struct sm_piece piece,
                                  struct sm_error *err);
SM_MUST_USE int sm_plan_add_span(struct sm_plan *plan, struct sm_input_span span,
                                 struct sm_error *err);
/* Appends all the splits of `other` to `plan`. */
SM_MUST_USE int sm_plan_append(struct sm_plan *plan, const struct sm_plan *other,
                               struct sm_error *err);
/* Keeps only the splits in `selection`, and makes them explicit. */
SM_MUST_USE int sm_plan_select(struct sm_plan *plan, const struct sm_index_set *selection,
                               struct sm_error *err);
/* Fails with E2BIG if `count` exceeds SM_MAX_SPLITS. */
SM_MUST_USE int sm_plan_check_split_count(uint64_t count, struct sm_error *err);
/* Returns a hash of the splits, which covers the files' ctimes if `with_ctimes`. Call it before
 * --only drops any split. */
uint64_t sm_plan_compute_digest(const struct sm_plan *plan, bool with_ctimes);
