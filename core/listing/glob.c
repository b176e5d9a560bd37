/* glob(3) applies GLOB_PERIOD only to a pattern's last component, so it is called for one wildcard
 * component at a time. */
#include "listing/glob.h"

#include <glob.h>

/* Returns the end of the first component with a wildcard. A slash in braces ends no component. */
static const char *find_wildcard_component_end(const char *pattern)
{
    bool has_wildcard = false;

    for (int depth = 0; *pattern && (*pattern != '/' || !has_wildcard || depth > 0); pattern++) {
        if (*pattern == '\\' && pattern[1]) {
            pattern++;
            continue;
        }
        has_wildcard |= strchr(SM_WILDCARDS, *pattern) != nullptr;
        depth += (*pattern == '{') - (*pattern == '}');
    }
    return pattern;
}

static int is_fatal_error(const char *, int code)
{
    return code != ENOENT && code != ENOTDIR;
}

static int glob_in_directory(const char *directory, const char *rest, bool match_hidden,
                             sm_string_list *paths, struct sm_error *err)
{
    SM_AUTO_FREE struct sm_buffer pattern = {};

    for (; *directory; directory++)
        sm_buffer_printf(&pattern, "%s%c", strchr(SM_WILDCARDS "}\\", *directory) ? "\\" : "",
                         *directory);
    sm_buffer_printf(&pattern, "%s", rest);
    return sm_buffer_check(&pattern, err) < 0 ? -1
                                              : sm_glob(pattern.data, match_hidden, paths, err);
}

int sm_glob(const char *pattern, bool match_hidden, sm_string_list *paths, struct sm_error *err)
{
    const char *rest = find_wildcard_component_end(pattern);
    SM_AUTO_FREE char *start = strndup(pattern, (size_t)(rest - pattern));
    int flags = GLOB_BRACE | GLOB_NOSORT | (match_hidden ? GLOB_PERIOD : 0);
    SM_CLEANUP(globfree) glob_t found = {};

    int status = start ? glob(start, flags, is_fatal_error, &found) : GLOB_NOSPACE;
    if (status == GLOB_NOSPACE)
        return sm_fail_memory(err);
    if (status == GLOB_ABORTED)
        return sm_fail_errno(err, pattern, "list a directory that the pattern reaches");
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *path = found.gl_pathv[i];
        if (!sm_is_dot_entry(basename(path)) &&
            (*rest ? glob_in_directory(path, rest, match_hidden, paths, err)
                   : sm_string_list_add(paths, path, err)) < 0)
            return -1;
    }
    return 0;
}

/* Returns the next byte of `delimiters` that is neither escaped nor in braces, or the pattern's
 * end. */
static const char *find_outside_braces(const char *pattern, const char *delimiters)
{
    for (int depth = 0; *pattern && (depth > 0 || !strchr(delimiters, *pattern)); pattern++) {
        depth += (*pattern == '{') - (*pattern == '}');
        pattern += *pattern == '\\' && pattern[1];
    }
    return pattern;
}

int sm_expand_braces(const char *pattern, sm_string_list *patterns, struct sm_error *err)
{
    const char *open = find_outside_braces(pattern, "{");
    const char *close = *open ? find_outside_braces(open + 1, "}") : open;

    if (!*close)
        return sm_string_list_add(patterns, pattern, err);
    for (const char *end = open; end < close;) {
        const char *start = end + 1;
        SM_AUTO_FREE struct sm_buffer expansion = {};
        end = find_outside_braces(start, ",}");
        sm_buffer_printf(&expansion, "%.*s%.*s%s", (int)(open - pattern), pattern,
                         (int)(end - start), start, close + 1);
        if (sm_buffer_check(&expansion, err) < 0 ||
            sm_expand_braces(expansion.data, patterns, err) < 0)
            return -1;
    }
    return 0;
}
