#include "output/job_file.h"

#include "common/file_util.h"
#include "splitmount_output.h"

#include <xxhash.h>

#define JOB_MAGIC "splitmount output "
#define UNPARTITIONED_LINE "unpartitioned input\n"

/* The description of a differing line, by the line's prefix. The last row matches any. */
static const struct {
    const char *start;
    const char *description;
} differences[] = {
    {JOB_MAGIC, "it was written by another version of splitmount"},
    {"rules ", "--rules has changed"},
    {"plan ", "the input or the way it is split has changed"},
    {"view ", "--view or --mate has changed"},
    {"gather ", "--name, --gather or --skip-empty has changed"},
    {"", "the command has changed"},
};

/* Returns true if `argument` has an AWS secret of the environment, or a URL that may have a
 * password or a query string. */
static bool may_hold_secret(const char *argument)
{
    static const char *const variables[] = {"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY",
                                            "AWS_SESSION_TOKEN"};
    const char *url = strstr(argument, "://");

    for (size_t index = 0; index < SM_COUNT(variables); index++) {
        const char *secret = getenv(variables[index]);

        if (secret && *secret && strstr(argument, secret))
            return true;
    }
    return url && strpbrk(url, "?@");
}

static void describe_argument(const struct run_settings *settings, const char *argument,
                              struct sm_buffer *out)
{
    size_t size = strlen(argument);

    /* The size distinguishes an argument that contains a newline from two arguments. */
    if (settings->job_version >= 3 && may_hold_secret(argument))
        sm_buffer_printf(out, "argument hash %016" PRIx64 "\n",
                         (uint64_t)XXH3_64bits(argument, size));
    else
        sm_buffer_printf(out, "argument %zu %s\n", size, argument);
}

void job_describe(const struct run_settings *settings, const struct sm_plan *plan,
                  size_t split_total, struct sm_buffer *out)
{
    sm_buffer_printf(out, JOB_MAGIC "%d\n", settings->job_version);
    if (settings->job_version >= 3)
        sm_buffer_printf(out, "rules %" PRIu64 "\n", sm_plan_get_rules(plan));
    if (settings->update)
        sm_buffer_printf(out, "update splits %zu\n", split_total);
    else if (sm_plan_is_streamed(plan))
        sm_buffer_printf(out, "stream splits %zu\n", split_total);
    else
        sm_buffer_printf(out, "plan %016" PRIx64 " splits %zu\n", get_plan_info(plan).digest,
                         split_total);
    if (!settings->command && settings->job_version >= 3 && sm_plan_has_directories(plan) &&
        !sm_plan_has_partitioned_input(plan))
        sm_buffer_printf(out, UNPARTITIONED_LINE);
    job_describe_settings(settings, out);
}

void job_describe_empty(const struct run_settings *settings, struct sm_buffer *out)
{
    sm_buffer_printf(out, JOB_MAGIC "%d\nempty %s\n", JOB_VERSION,
                     settings->update ? "update" : "overwrite");
}

void job_describe_settings(const struct run_settings *settings, struct sm_buffer *out)
{
    bool is_version_1 = settings->job_version == 1;

    sm_buffer_printf(out, "view %s mate %d\n", sm_view_name(settings->view), (int)settings->mate);
    /* Version 1 lacks these options; writing the line makes a job that uses one differ. */
    if (!is_version_1 || settings->gather || settings->skip_empty || settings->name)
        sm_buffer_printf(out, "gather %s skip-empty %d name %s\n",
                         settings->gather ? settings->gather : "auto", settings->skip_empty,
                         settings->name ? settings->name : "");
    if (!settings->command) {
        sm_buffer_printf(out, "split\n");
        return;
    }
    sm_buffer_printf(out, "replace %d\n", !settings->no_replace);
    for (char *const *argument = settings->command; *argument; argument++)
        describe_argument(settings, *argument, out);
}

/* Returns the first line of `text` that differs, or null. The command counts as one line. */
static const char *find_differing_line(const char *text, const char *other)
{
    const char *line = text;

    for (; *text == *other; text++, other++) {
        if (!*text)
            return nullptr;
        if (*text == '\n' && !starts_with(line, "replace "))
            line = text + 1;
    }
    return line;
}

bool job_has_other_plan(const char *text, const char *other)
{
    const char *line = find_differing_line(text, other);

    return line && starts_with(line, "plan ");
}

void job_copy_digest(char *text, const char *other)
{
    size_t offset = (size_t)(find_differing_line(text, other) - text);

    memcpy(text + offset, other + offset,
           strnlen(other + offset, sizeof "plan 0123456789abcdef" - 1));
}

/* Appends the first line of `other` that is not the same in `text`. */
static void quote_recorded_line(const char *text, const char *other, struct sm_buffer *out)
{
    size_t line_start = 0;
    char line[256] = "";

    for (size_t offset = 0; text[offset] && text[offset] == other[offset]; offset++)
        if (other[offset] == '\n')
            line_start = offset + 1;
    memcpy(line, other + line_start, MIN(strcspn(other + line_start, "\n"), sizeof line - 1));
    const char *argument =
        starts_with(line, "argument ") ? strchr(line + strlen("argument "), ' ') : nullptr;

    if (!*line)
        sm_buffer_printf(out, " (it had fewer ARGs)");
    else if (!starts_with(line, "plan ") && !starts_with(line, "argument hash "))
        sm_buffer_printf(out, " (it had '%s')", SM_ESCAPED(argument ? argument + 1 : line));
}

void job_describe_difference(const char *text, const char *other, struct sm_buffer *out)
{
    const char *line = find_differing_line(text, other);
    size_t row = 0;

    if (!line)
        return;
    while (!starts_with(line, differences[row].start))
        row++;
    sm_buffer_printf(out, "%s", differences[row].description);
    quote_recorded_line(text, other, out);
}

/* Returns what follows the first `label`, or "". */
static const char *find_value(const char *text, const char *label)
{
    const char *found = text ? strstr(text, label) : nullptr;

    return found ? found + strlen(label) : "";
}

int job_load(struct storage *storage, struct job *out, struct sm_error *err)
{
    SM_AUTO_FREE char *text = nullptr;

    if (storage_get_text(storage, STATE_PREFIX JOB_NAME, &text, err) < 0)
        return -1;
    int is_finished = text ? storage->exists(storage, SUCCESS_NAME, err) : 0;
    struct job job = {
        .version = (int)strtol(find_value(text, JOB_MAGIC), nullptr, 10),
        .is_finished = is_finished > 0,
        .is_split = text && strstr(text, "\nsplit\n") && !strstr(text, "\nargument "),
        .is_streamed = text && !strstr(text, "\nplan ") && strstr(text, "\nstream splits "),
        .split_total = strtoull(find_value(text, " splits "), nullptr, 10),
    };

    const char *second_line = find_value(text, "\n");

    if (starts_with(second_line, "empty "))
        job.kind = JOB_EMPTY;
    else if (starts_with(find_value(second_line, "\n"), "update "))
        job.kind = JOB_UPDATE;
    job.is_updated = job.kind == JOB_UPDATE || starts_with(second_line, "empty update");
    job.has_partition_columns = job.is_split && strstr(text, "\n" UNPARTITIONED_LINE "view data ");
    job.rules = (uint64_t)job.version;
    if (job.version >= 3)
        job.rules = strtoull(find_value(text, "\nrules "), nullptr, 10);
    const char *gather = job.version > 1 ? find_value(text, "\ngather ") : "auto";

    memcpy(job.gather, gather, MIN(strcspn(gather, " "), sizeof job.gather - 1));
    for (const char *cursor = gather; *cursor && *cursor != '\n'; cursor++)
        job.name_depth += *cursor == '/';
    *out = job;
    return MIN(is_finished, 0);
}

struct job job_read(const char *directory, enum storage_mode mode)
{
    struct sm_error ignored;
    SM_CLEANUP(storage_close) struct storage *storage = storage_open(directory, mode, &ignored);
    struct job job = {};

    if (storage && job_load(storage, &job, &ignored) < 0)
        job.version = 0;
    return job;
}
