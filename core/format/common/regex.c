#include "format/common/regex.h"

const char *sm_regex_get_message(char out[SM_REGEX_MESSAGE_SIZE], int status)
{
    pcre2_get_error_message(status, (PCRE2_UCHAR *)out, SM_REGEX_MESSAGE_SIZE);
    return out;
}

pcre2_code *sm_regex_compile(const char *option, const char *pattern, struct sm_error *err)
{
    PCRE2_SIZE at = 0;
    int status = 0;
    pcre2_code *code =
        pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED, 0, &status, &at, nullptr);

    if (!code) {
        sm_error_set(err, status == PCRE2_ERROR_HEAP_FAILED ? ENOMEM : EINVAL, nullptr,
                     "%s '%s': %s, at character %zu", option, SM_ESCAPED(pattern),
                     SM_REGEX_MESSAGE(status), at);
        return nullptr;
    }
    /* If this fails, pcre2_match interprets the pattern. */
    (void)pcre2_jit_compile(code, PCRE2_JIT_COMPLETE);
    return code;
}

int sm_regex_match(const pcre2_code *code, struct sm_bytes subject, pcre2_match_data *match)
{
    PCRE2_SPTR text = (PCRE2_SPTR)(subject.data ? subject.data : "");
    int status = pcre2_match(code, text, subject.size, 0, 0, match, nullptr);

    if (status == PCRE2_ERROR_JIT_STACKLIMIT)
        status = pcre2_match(code, text, subject.size, 0, PCRE2_NO_JIT, match, nullptr);
    return status;
}
