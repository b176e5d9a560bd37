/* Features of a candidate header row, from a comparison with the columns below it. */
#pragma once

#include "format/csv/table_start.h"

/* How one row of the sample compares with the columns below it. Each size_t counts cells of that
 * row. */
struct sm_csv_features {
    size_t filled;
    size_t words;
    size_t common_names;
    size_t units;
    size_t numbers;
    size_t years;
    size_t names;          /* words above a column of one other type */
    size_t distinct_names; /* the same, less those that equal the name before */
    size_t values;         /* numbers over numbers, and dates over dates */
    size_t typed_values;   /* addresses above addresses, booleans above booleans */
    size_t repeats;        /* words that recur below, or share the column's pattern */
    size_t years_over_others;
    size_t integers_over_decimals;
    size_t prose_matches;    /* sentences over a column of sentences */
    size_t prose_mismatches; /* a sentence over labels, or a label over sentences */
    size_t prompts; /* prose_matches that end unlike most of their column, as questions do */
    size_t rows_below;
    bool has_frequent_repeat;
    bool is_repeated;    /* the whole row recurs below; the copies are ignored */
    bool has_duplicates; /* two of its cells are equal */
    bool has_sentence;   /* a cell has punctuation or a length rare in names */
    bool starts_empty;   /* its first cell is empty, over a column that never is */
    bool starts_as_name;
    bool is_series; /* its numbers are evenly spaced integers, unlike those below */
    long first_number;
};

/* Returns the features of row `index` of detection->sample. */
struct sm_csv_features sm_csv_get_features(const struct sm_csv_detection *detection, size_t index);
