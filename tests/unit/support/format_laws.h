/* Runs a format over a file held in memory, and checks the laws of splitmount_format.h. */
#pragma once

#include "format/registry.h"

/* A file and the options to read it with, spelt as on the command line; null if not given. */
struct sample_file {
    const char *name;
    struct sm_bytes content;
    const char *format;
    const char *delimiter;
    const char *record_start;
    const char *separator;
    const char *quote;
    const char *escape;
    const char *header;
    const char *records_at;
    uint64_t record_length;
    uint64_t rules; /* 0 for the latest */
    bool hadoop;
    bool paired;
    bool no_tail; /* as for a compressed file */
};

struct parse_result {
    char format[16];
    struct sm_layout layout;
    struct sm_buffer records; /* "[value]" or "[key=value]" for each; NUL-terminated */
    size_t record_block_count;
    size_t trailer_size;
    char error[600]; /* "offset: cause", or the message about the options; else empty */
    const char *violated_invariant; /* null if all hold */
};

/* The work grows with the square of a record's size. The caller frees `records`. */
struct parse_result read_sample_file(const struct sample_file *sample_file);
