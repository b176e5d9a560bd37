#include "run/failure_message.h"

#include "common/file_util.h"
#include "run/empty_split.h"

#define WORD_SEPARATORS " \t\n;|&()/"

/* Returns true if `command`, or an inline script in it, names a program that exits with 1 if
 * nothing matches. */
static bool runs_grep(char *const *command)
{
    for (; *command; command++) {
        char word[16];

        for (const char *cursor = *command; *cursor; cursor += strspn(cursor, WORD_SEPARATORS)) {
            size_t size = strcspn(cursor, WORD_SEPARATORS);

            (void)snprintf(word, sizeof word, "%.*s", (int)size, cursor);
            if (is_word_in_list(word, "grep egrep fgrep zgrep pcregrep pcre2grep ugrep rg ag ack"))
                return true;
            cursor += size;
        }
    }
    return false;
}

static void append_kept_path(const struct run_settings *settings, const struct split *split,
                             struct sm_buffer *out)
{
    struct split_files files = {.settings = settings, .split = split};
    struct sm_error err;
    const char *path = split_files_write_part(&files, SM_ALL, &err);

    if (path) {
        sm_buffer_printf(out, "; its input is kept in %s", SM_ESCAPED(path));
        split_files_keep(&files);
    } else {
        sm_buffer_printf(out, "; its input could not be kept: %s", err.message);
        split_files_remove(&files);
    }
}

static void append_origin(const struct run_settings *settings, const struct split *split,
                          struct sm_buffer *out)
{
    struct sm_error err;
    SM_AUTO_FREE char *start =
        sm_split_describe_start(split->plan, split->position, settings->mate, &err);
    struct sm_bytes key_bytes = split->info.key;
    SM_AUTO_FREE char *key =
        key_bytes.data ? format_string("%.*s", (int)key_bytes.size, key_bytes.data) : nullptr;

    if (key)
        sm_buffer_printf(out, "; its key is '%s'", SM_ESCAPED(key));
    else if (start && *start)
        sm_buffer_printf(out, "; it starts at %s", start);
}

void append_failure_message(const struct run_settings *settings, const struct attempt *attempt,
                            const struct exit_info *exit_info, struct sm_buffer *out)
{
    const struct split *split = attempt->split;
    bool is_empty =
        exit_info && !sm_plan_is_round_robin(split->plan) && is_empty_split(split, settings->mate);

    sm_buffer_printf(out, "split %zu: %s", split->index, attempt->err.message);
    if (exit_info && exit_info->status == 1 && runs_grep(settings->command))
        sm_buffer_printf(out, " (if that means no match, give --ok-status 0,1)");
    if (is_empty)
        sm_buffer_printf(out, "; it has no records, so --skip-empty would skip it");
    if (sm_plan_is_streamed(split->plan))
        append_kept_path(settings, split, out);
    else if (exit_info && !is_empty)
        append_origin(settings, split, out);
}
