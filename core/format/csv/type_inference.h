/* Classifies the text of one CSV cell. */
#pragma once

#include "format/csv/dialect.h"

enum sm_csv_cell_type {
    SM_CSV_EMPTY,
    SM_CSV_MISSING, /* NA, null and the like */
    SM_CSV_NUMBER,
    SM_CSV_DATE, /* or a time, or a range such as 18-24 */
    SM_CSV_BOOLEAN,
    SM_CSV_ADDRESS, /* a URL, an e-mail address, a path, a UUID or a digest */
    SM_CSV_WORDS,
    SM_CSV_TYPE_COUNT,
};

/* Longer text is classified by its prefix. */
enum { SM_CSV_TEXT_SIZE = 64 };

/* Copies `cell` to `text` as an ASCII string, without surrounding quotes and spaces. */
void sm_csv_copy_text(const struct sm_csv_dialect *dialect, struct sm_bytes cell,
                      char text[SM_CSV_TEXT_SIZE]);

/* Each returns the type of `text`. The basic type recognises only the most common numbers, dates
 * and null markers, and is otherwise SM_CSV_WORDS. Rules version 1 uses only the basic type. */
enum sm_csv_cell_type sm_csv_infer_basic_type(const char *text);
enum sm_csv_cell_type sm_csv_infer_type(const char *text);

/* How much a cell of words resembles a sentence. */
enum sm_csv_prose {
    SM_CSV_LABEL,        /* one or two words */
    SM_CSV_PHRASE,       /* three words, or a script that has no spaces: a name or a sentence */
    SM_CSV_UNPUNCTUATED, /* four or more words */
    SM_CSV_STATEMENT,    /* ends with a full stop or an exclamation mark */
    SM_CSV_QUESTION,
    SM_CSV_PROSE_CLASSES,
};

/* Returns the class of `cell`. `text` is sm_csv_copy_text of `cell`. */
enum sm_csv_prose sm_csv_classify_prose(const struct sm_csv_dialect *dialect, struct sm_bytes cell,
                                        const char *text);

/* Returns whether `text` is a year from 1800 to 2100. */
bool sm_csv_is_year(const char *text);
/* Returns whether `text` is, or ends with, a word that often names a column and is seldom a
 * value. */
bool sm_csv_is_common_name(const char *text);
/* Returns whether `text` is a unit of measure or the name of a data type. */
bool sm_csv_is_unit(const char *text);
