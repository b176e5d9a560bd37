/* Parquet files with real footers around mock row groups. */
#pragma once

#include "base/buffer.h"

/* A row group of one column. It starts as a page does, and its next two digits are its size and its
 * rows, so a footer can be made for any run of them. */
#define PARQUET_GROUP(size, rows, rest) "\x15" #size #rows rest

/* Thrift fields that end each structure. */
struct parquet_extras {
    struct sm_bytes column; /* after field 9, or 14 */
    struct sm_bytes chunk;  /* after field 3 */
    struct sm_bytes group;  /* after field 5 */
    struct sm_bytes file;   /* after field 4 */
    bool has_filters;       /* a row group's last byte is its Bloom filter */
    int size_error;         /* added to the size of each column */
};

/* Completes a file that holds the magic and row groups. */
void add_parquet_footer(struct sm_buffer *file, const struct parquet_extras *extras);
