/* Assertions about formats, for cmocka tests. */
#pragma once

#include "support/format_laws.h"

/* A string literal as struct sm_bytes, NULs and all. */
#define LITERAL(text) {text, sizeof(text) - 1}

/* What a sample file should give. Fields left null are not checked, except `error`. */
struct format_case {
    struct sample_file sample_file;
    const char *records;
    const char *header;
    const char *columns;
    const char *chosen; /* the format's name */
    const char *error;  /* a part of it */
};

/* Fails the running cmocka test unless the laws hold and the reading is as expected. */
void assert_format_cases(const struct format_case *cases, size_t count);

/* Checks the laws on `count` files, each the content and then a random string of `pieces`. These
 * end with null, and an empty one stands for a NUL. */
void assert_laws_on_random_files(struct sample_file sample_file, const char *const *pieces,
                                 size_t count);
