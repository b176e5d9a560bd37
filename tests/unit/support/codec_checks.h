/* Inputs and assertions that the codecs' tests share. */
#pragma once

#include "support/compress.h"
#include "support/trace.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define LITERAL(text) ((struct sm_bytes){text, sizeof(text) - 1})

/* Both depend only on their arguments. */
struct sm_buffer make_sample_lines(size_t size);
struct sm_buffer make_random_bytes(size_t size, unsigned seed);

/* The codec that reads what compress_as writes. */
const struct sm_codec *get_compressor_codec(const char *compressor);

void add_compressed(struct sm_buffer *out, const char *compressor, struct sm_bytes plain,
                    size_t block_size);

/* Checks that `stored` decodes to `plain`, with the same boundaries at several sizes of buffer and
 * from every position where decoding can resume. The caller frees the trace. */
struct trace assert_decodes(const struct sm_codec *codec, struct sm_bytes stored,
                            struct sm_bytes plain);

/* As assert_decodes, and that `find` returns the exact unit at targets `step_bits` apart. */
void assert_finds_units(const struct sm_codec *codec, struct sm_bytes stored, struct sm_bytes plain,
                        uint64_t unit_size_bits, uint64_t step_bits);

/* Checks for EBADMSG, with `words` in the message. */
void assert_rejected(const struct sm_codec *codec, struct sm_bytes stored, const char *words);

/* Returns the result of `find`. */
uint64_t find_unit(const struct sm_codec *codec, struct stored_file *file,
                   struct sm_unit_search *search);
