/* Partitioners. Each assigns every key group a tag, by which the groups are then sorted.
 * docs/keys.md specifies the exact values, so they must not change. */
#pragma once

#include "partition/draw_sample.h"
#include "partition/key_dictionary.h"

/* The state that computing a tag needs. */
struct sm_partitioner_context {
    const struct sm_settings *settings;
    struct sm_key_dictionary *dictionary; /* if the mode `lists_keys` */
    struct sm_draw_sample *draw_sample;   /* if keys are drawn by weights, and checked */
};

struct sm_partitioner {
    const char *name;
    const char *option;        /* for messages */
    unsigned required_options; /* it applies if all of these are set, */
    unsigned excluded_options; /* and none of these; see partitioner.c */
    bool is_dense;             /* a tag identifies a partition */
    bool lists_keys;           /* each partition has one key */
    bool has_hive_keys;        /* the key is a directory; see hive_key.h */
    /* Exactly one of these is set. `number` is the group's index in the input. */
    uint64_t (*tag_by_number)(const struct sm_settings *settings, uint64_t number);
    int (*tag_by_key)(const struct sm_partitioner_context *tag_context, struct sm_bytes key,
                      uint64_t *tag, struct sm_error *err);
};

/* Returns the partitioner that `settings` apply after `previous`, or first if that is null. Returns
 * null after the last. */
const struct sm_partitioner *sm_partitioner_next(const struct sm_settings *settings,
                                                 const struct sm_partitioner *previous);
