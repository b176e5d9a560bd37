/* A concurrent hash table that assigns consecutive ids to distinct keys. */
#pragma once

#include "base/buffer.h"

/* The keys of the splits, concatenated in `text`. Key i ends at offset `ends[i]`. */
struct sm_key_list {
    struct sm_buffer text;
    SM_ARRAY(uint64_t) ends;
};

struct sm_key_dictionary;

/* Returns an empty dictionary, or null with `err` filled. */
SM_MUST_USE struct sm_key_dictionary *sm_key_dictionary_new(struct sm_error *err);
void sm_key_dictionary_free(struct sm_key_dictionary *dictionary);

/* Stores the id of `key` in `*id`, inserting it if it is new. Returns 0, or -1 with `err`
 * filled (E2BIG if there are too many keys for a split each). */
SM_MUST_USE int sm_key_dictionary_intern(struct sm_key_dictionary *dictionary, struct sm_bytes key,
                                         uint64_t *id, struct sm_error *err);

/* Fills `list` with the keys in bytewise order; no key may be inserted afterwards. Returns an
 * array, which the caller frees, that maps each id to its index in `list`, or null with `err`
 * filled. */
SM_MUST_USE uint32_t *sm_key_dictionary_rank(struct sm_key_dictionary *dictionary,
                                             struct sm_key_list *list, struct sm_error *err);
