/* Finds the header of an output where its own signature, or the input's header, identifies it. */
#pragma once

#include "gather/input_profile.h"

/* Sets `*header` if the output that starts with `head` has a header that its own signature
 * identifies. Returns SM_DONE, or SM_MORE if a longer head is needed. */
enum sm_verdict sm_find_signed_header(const struct sm_input_profile *profile, struct sm_window head,
                                      struct sm_header *header);

/* Sets `*header` to the signed header of `head`, or to the input's unless that is a row of names,
 * which could be data too. Its text is empty if there is neither. Returns as above. */
enum sm_verdict sm_find_output_header(const struct sm_input_profile *profile, struct sm_window head,
                                      struct sm_header *header);

/* Returns the size of the comments at the start of `text` that are within as many lines as the
 * input's header has, and so may be what a command made of it. */
size_t sm_measure_possible_header(const struct sm_input_profile *profile, struct sm_bytes text);
