/* A wrapper of PCRE2 for regular expressions given in options. */
#pragma once

#include "base/error.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

/* Compiles `pattern`. Returns code to free with pcre2_code_free, or null with `err` filled.
 * `option` is the option's name, for messages. */
SM_MUST_USE pcre2_code *sm_regex_compile(const char *option, const char *pattern,
                                         struct sm_error *err);

/* Matches `code` against `subject`. Returns the result of pcre2_match: below PCRE2_ERROR_NOMATCH
 * is an error. */
int sm_regex_match(const pcre2_code *code, struct sm_bytes subject, pcre2_match_data *match);

/* The errno and the message for an error `status`. The message is valid until the end of the
 * enclosing block. */
#define SM_REGEX_CODE(status) ((status) == PCRE2_ERROR_NOMEMORY ? ENOMEM : EBADMSG)
enum { SM_REGEX_MESSAGE_SIZE = 256 };
#define SM_REGEX_MESSAGE(status) sm_regex_get_message((char[SM_REGEX_MESSAGE_SIZE]){}, status)
const char *sm_regex_get_message(char out[SM_REGEX_MESSAGE_SIZE], int status);
