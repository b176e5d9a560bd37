/* Files and plans for tests of the engine, through its public interface. */
#pragma once

#include "base/buffer.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define BYTES(literal) ((struct sm_bytes){literal, sizeof(literal) - 1})

/* A cmocka set-up and tear-down: a new current directory, with an empty "in" and its own cache. */
int enter_scratch(void **state);
int leave_scratch(void **state);
#define scratch_test(test) cmocka_unit_test_setup_teardown(test, enter_scratch, leave_scratch)

void empty_directory(const char *path);
void write_file(const char *path, struct sm_bytes bytes);

/* Writes in/NAME, or with a compressor (see compress.h), in/NAME.EXT. Returns the stored size. */
size_t write_input(const char *name, struct sm_bytes plain, const char *compressor,
                   size_t block_size);

/* Options are words such as "split-size=10 combine", after printf. The input is "in", unless they
 * name a plan. */
struct sm_plan *try_plan(struct sm_error *err, const char *format, ...) SM_PRINTF(2);
struct sm_plan *open_plan(const char *format, ...) SM_PRINTF(1);
size_t count_splits(const struct sm_plan *plan);

/* These append. The first sizes the view and reads it whole; the second streams all splits. */
int try_read_view(struct sm_plan *plan, size_t split, enum sm_view_kind kind, struct sm_buffer *out,
                  struct sm_error *err);
int try_send_plan(struct sm_plan *plan, enum sm_view_kind kind, struct sm_buffer *out,
                  struct sm_error *err);
void read_view(struct sm_plan *plan, size_t split, enum sm_view_kind kind, struct sm_buffer *out);
void send_plan(struct sm_plan *plan, enum sm_view_kind kind, struct sm_buffer *out);

static inline struct sm_bytes bytes_of(struct sm_buffer buffer)
{
    return (struct sm_bytes){buffer.data, buffer.size};
}

/* Fails the test, showing the options of the last plan and where the two differ. */
void expect_bytes(struct sm_bytes actual, struct sm_bytes expected, const char *what);

/* A seeded generator: below `bound`. */
uint64_t random_below(uint64_t *seed, uint64_t bound);

/* Appends lines of random words until there are at least `size` bytes. */
void add_random_lines(struct sm_buffer *out, size_t size, uint64_t seed);
