/* For fuzzers that enter through real files. */
#pragma once

#include "support/fixture.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Runs `test_case` in a scratch directory that lasts for the whole run, then comes back, since
 * libFuzzer keeps its corpus under relative paths. `prepare` runs there once, first; it may be
 * null. */
int fuzz_in_scratch(void (*prepare)(), void (*test_case)(struct sm_bytes input),
                    const uint8_t *data, size_t size);

/* Sizes, reads and streams some views of the first splits, ignoring errors, and closes the
 * plan, which may be null. */
void exercise_plan(struct sm_plan *plan);
