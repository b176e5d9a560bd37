/* Checking a claimed sort order where two outputs meet: variants, and alignments whose @HD line has
 * SO:coordinate or SO:queryname. Only the first and last record of each output are compared. */
#pragma once

#include "format/common/window.h"
#include "format/prefixed/sort_order.h"
#include "gather/input_profile.h"

/* The start of a record, long enough for its name and position. */
struct sm_record_prefix {
    size_t size;
    char data[1024];
};

/* A zeroed one checks nothing. */
struct sm_order_check {
    const struct sm_sortable_format *format;
    enum sm_sort_order order;
    struct sm_bytes header;
    bool needs_proof; /* CRAM: an order that the containers leave in doubt is a violation */
    struct sm_record_prefix last_record;
    struct sm_record_prefix current_record;
    uint64_t current_size; /* how much of the current binary record has been seen */
};

/* Returns a check of the order that `header` of `format` claims, if any. `header` must outlive it.
 */
struct sm_order_check sm_make_order_check(const struct sm_format *format, struct sm_bytes header);

/* The same for outputs, except that it checks nothing if the input of `profile` lacks that order.
 */
struct sm_order_check sm_make_output_order_check(const struct sm_input_profile *profile,
                                                 const struct sm_format *format,
                                                 struct sm_bytes header);

/* Returns whether the input's header claims an order of alignments that mixing it has lost. */
bool sm_has_input_lost_order(const struct sm_input_profile *profile);

/* Returns whether `header`, of an output of alignments, repeats such a claim. */
bool sm_claims_lost_order(const struct sm_input_profile *profile, struct sm_bytes header);

/* Follows `records`, the next bytes of an output's body. Empty `records` mark the output's end. Of
 * CRAM, each call takes one container. */
void sm_order_track_records(struct sm_order_check *check, struct sm_bytes records);

/* Returns whether the first record of `body` sorts before the last record that was tracked. */
bool sm_order_is_violated(const struct sm_order_check *check, struct sm_bytes body);

/* Returns 0 unless sm_order_is_violated holds for `body` of the output `name`. Otherwise returns -1
 * with EBADMSG in `err`. */
SM_MUST_USE int sm_order_check_join(const struct sm_order_check *check, struct sm_bytes body,
                                    const char *name, struct sm_error *err);
