#include "cli/option_values.h"

#include "base/url.h"
#include "cli/suggest.h"
#include "common/file_util.h"
#include "common/message.h"
#include "common/option_list.h"
#include "output/job_file.h"
#include "splitmount_format.h"
#include "splitmount_output.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdio.h>
#include <sys/stat.h>

enum { MAX_JOBS = 4096, MAX_RETRIES = 1000 };

/* What mount(8) and fstab pass to every filesystem, with - for _. A splitmount is always ro, nosuid
 * and nodev. */
static const char generic_mount_options[] =
    "defaults ro rw dev nodev suid nosuid exec noexec sync async dirsync atime noatime diratime "
    "nodiratime relatime norelatime strictatime nostrictatime lazytime nolazytime auto noauto "
    "user nouser users owner group nofail -netdev silent loud comment default-permissions";

static int set_library_option(struct arguments *args, const struct sm_option *row,
                              const char *value, struct sm_error *err)
{
    const char *name = row->name;

    if (sm_options_set(args->options, name, value, err) < 0)
        return -1;
    args->run.is_anonymous |= strcmp(name, "no-sign-request") == 0;
    args->has_cache_dir |= strcmp(name, "cache-dir") == 0;
    if (strcmp(row->group, SM_GROUP_RESOURCES) == 0)
        return sm_options_set(args->run.resources, name, value, err);
    if (strcmp(name, "drop-partitions") == 0)
        args->run.drop_partitions = true;
    else
        args->has_plan_options = true;
    if (value && strcmp(name, "group-by") == 0)
        return sm_replace_string(&args->run.group_by, value, err);
    args->has_split_options |=
        (strcmp(row->group, SM_GROUP_SPLITTING) == 0 && strcmp(name, "seed") != 0) ||
        is_word_in_list(row->group, "Hadoop Plans");
    args->has_rules |= strcmp(name, "rules") == 0;
    return value && strcmp(name, "plan") == 0 ? sm_replace_string(&args->plan_path, value, err) : 0;
}

int fail_unknown_option(const char *dashes, const char *name, struct sm_error *err)
{
    const char *suggestion = suggest_option(name);

    if (suggestion)
        return sm_fail(err, EINVAL, "unknown option '%s%s'; did you mean '--%s'?", dashes,
                       SM_ESCAPED(name), suggestion);
    return sm_fail(err, EINVAL, "unknown option '%s%s'; see 'splitmount --help'", dashes,
                   SM_ESCAPED(name));
}

static int set_listed_option(void *context, const char *name, const char *value,
                             struct sm_error *err)
{
    struct arguments *args = context;

    if (!*name || is_word_in_list(name, generic_mount_options) || strncasecmp(name, "x-", 2) == 0)
        return 0;

    size_t option = find_option(name);

    if (get_option(option) && option != OPTION_LIST)
        return set_option(args, option, value, err);
    if (args->command == RUN && !value)
        return sm_fail(err, EINVAL, "-o takes options, and '%s' is none; did you mean --output?",
                       SM_ESCAPED(name));
    return fail_unknown_option("-o ", name, err);
}

int set_option(struct arguments *args, size_t option, const char *value, struct sm_error *err)
{
    const struct sm_option *row = get_option(option);

    if (row->argument && !value)
        return sm_fail(err, EINVAL, "--%s needs a value (%s)", row->name,
                       row->choices ? row->choices : row->argument);
    if (!row->argument && value)
        return sm_fail(err, EINVAL, "--%s takes no value", row->name);
    for (enum command command = 0; option >= OWN_OPTION_COUNT && command < COMMAND_COUNT; command++)
        if (!is_option_applicable(option, command))
            args->inapplicable_options[command] = row->name;
    if (option >= OWN_OPTION_COUNT)
        return set_library_option(args, row, value, err);
    if (option == OPTION_LIST)
        return parse_option_list(value, set_listed_option, args, err);
    if (value && !*value)
        return sm_fail(err, EINVAL, "--%s cannot be empty", row->name);
    if (value && row->choices && !is_word_in_list(value, row->choices))
        return sm_fail(err, EINVAL, "--%s: '%s' is not one of: %s", row->name, SM_ESCAPED(value),
                       row->choices);
    if (option == OPTION_ALLOW_OTHER && sm_options_set(args->options, "confine", nullptr, err) < 0)
        return -1;
    return sm_replace_string(&args->values[option], value ? value : "", err);
}

/* Reads the decimal number at `*text` and moves past it. Returns -1 if there is none up to `max`.
 */
static long read_number(const char **text, long max)
{
    char *end;

    if (!isdigit((unsigned char)**text))
        return -1;
    long number = strtol(*text, &end, 10);

    *text = end;
    return number <= max ? number : -1;
}

static int read_count(const struct arguments *args, enum own_option option, long min, long max,
                      size_t *count, struct sm_error *err)
{
    const char *text = args->values[option];

    if (!text)
        return 0;
    long number = read_number(&text, max);

    if (number < min || *text)
        return sm_fail(err, EINVAL, "--%s: '%s' is not a number from %ld to %ld",
                       get_option(option)->name, SM_ESCAPED(args->values[option]), min, max);
    *count = (size_t)number;
    return 0;
}

static int read_statuses(const char *list, bool is_ok[EXIT_STATUS_COUNT], struct sm_error *err)
{
    const char *text = list;

    do {
        long status = read_number(&text, EXIT_STATUS_COUNT - 1);

        if (status < 0 || (*text && *text != ','))
            return sm_fail(err, EINVAL,
                           "--ok-status: '%s' is not a list of exit statuses, such as 0,1",
                           SM_ESCAPED(list));
        is_ok[status] = true;
    } while (*text++);
    return 0;
}

/* The syntax is that of timeout(1): a decimal number with an optional unit. */
static int read_timeout(const char *text, int64_t *timeout_ms, struct sm_error *err)
{
    static const char units[] = "smhd";
    static const double unit_seconds[] = {1, 60, 3600, 86400, 1};
    char *end;
    double number = strtod(text, &end);
    const char *unit = strchr(units, *end);

    if (!unit || (*end && end[1]) || !(number > 0 && number <= INT32_MAX))
        return sm_fail(err, EINVAL, "--timeout: '%s' is not a time such as 30s, 10m, 1.5h or 2d",
                       SM_ESCAPED(text));
    *timeout_ms = MAX((int64_t)(number * unit_seconds[unit - units] * 1000 + 0.5), 1);
    return 0;
}

static int check_gather(const char *gather_mode, struct sm_error *err)
{
    struct sm_error cause;
    struct sm_gatherer *gatherer =
        sm_gatherer_open(gather_mode, (struct sm_writer){}, nullptr, &cause);

    sm_gatherer_close(gatherer);
    return gatherer ? 0
                    : sm_fail(err, cause.code, "--gather takes auto, none or a format: %s",
                              cause.message);
}

/* A resumed job keeps its job file version and its rules version. A saved plan has its own
 * rules. --resume alone continues an update, or an overwrite that has no earlier job to replace. */
static int inherit_job_rules(struct arguments *args, struct sm_error *err)
{
    struct run_settings *run = &args->run;
    struct job job = run->resume ? job_read(run->output, STORAGE_READ) : (struct job){};
    bool is_known =
        job.version > 0 && job.version <= JOB_VERSION && job.rules > 0 && job.rules <= SM_RULES;
    char digits[24];

    if (!run->update && !run->overwrite && job.kind != JOB_PLAIN) {
        run->update = run->is_update_implied = job.is_updated;
        run->overwrite = !job.is_updated;
    }
    is_known &= !run->update && !run->overwrite;
    run->job_version = is_known ? job.version : JOB_VERSION;
    if (!is_known || job.rules == SM_RULES || args->plan_path || args->has_rules)
        return 0;
    (void)snprintf(digits, sizeof digits, "%" PRIu64, job.rules);
    return sm_options_set(args->options, "rules", digits, err);
}

/* The indexes of a plan in S3 go beside it, where every machine that loads the plan finds them. */
static int set_default_cache_dir(struct arguments *args, struct sm_error *err)
{
    const char *plan = args->values[OPTION_SAVE] ? args->values[OPTION_SAVE] : args->plan_path;
    SM_AUTO_FREE struct sm_buffer url = {};

    if (args->has_cache_dir || !plan || sm_url_get_scheme(plan) != SM_URL_S3)
        return 0;
    sm_buffer_printf(&url, "%s.index", plan);
    if (sm_buffer_check(&url, err) < 0)
        return -1;
    return set_option(args, find_option("cache-dir"), url.data, err);
}

/* Other programs' --output names a file. A name with an extension is valid here too, as Spark's
 * out.parquet is a directory. */
static int check_output_name(const char *path, bool quiet, struct sm_error *err)
{
    struct stat status;
    bool exists = stat(path, &status) == 0;

    if (exists && !S_ISDIR(status.st_mode))
        return sm_fail_in(err, ENOTDIR, path,
                          "--output makes a directory of parts, and this is a file; for one file, "
                          "redirect standard output instead");
    if (!exists && !quiet && fnmatch("*[!./].[[:alpha:]]*([[:alnum:]])", path, FNM_EXTMATCH) == 0)
        print_message("%s: --output makes a directory of parts; for one file, redirect standard "
                      "output instead",
                      SM_ESCAPED(SM_REDACTED(path)));
    return 0;
}

static int check_update_options(const struct arguments *args, struct sm_error *err)
{
    const struct run_settings *run = &args->run;
    const char *option = run->update ? sm_options_find_mixing_option(args->options) : nullptr;

    if (run->prune && !run->update)
        return sm_fail(err, EINVAL, "--prune needs --update");
    if (run->update && args->plan_path)
        return sm_fail(
            err, EINVAL,
            "--update lists the input again, but --plan pins it; name the input instead");
    if (!option)
        return 0;
    return sm_fail(
        err, EINVAL,
        "--update needs splits that each depend on one file, but with --%s a new file "
        "changes the splits of others; %s, or give --overwrite in place of --update",
        option, strcmp(option, "splits") == 0 ? "add --per-file" : "split with -s, -l or -C alone");
}

int read_run_settings(struct arguments *args, struct sm_error *err)
{
    char *const *values = args->values;
    struct run_settings *run = &args->run;

    if (values[OPTION_OUTPUT])
        run->output = values[OPTION_OUTPUT];
    run->name = values[OPTION_NAME];
    run->gather = values[OPTION_GATHER];
    run->skip_empty = values[OPTION_SKIP_EMPTY];
    run->resume = values[OPTION_RESUME];
    run->update = values[OPTION_UPDATE];
    run->prune = values[OPTION_PRUNE];
    run->overwrite = values[OPTION_OVERWRITE];
    run->allow_script_change = values[OPTION_ALLOW_SCRIPT_CHANGE];
    run->halt = values[OPTION_HALT];
    run->keep_going = values[OPTION_KEEP_GOING];
    run->tag = values[OPTION_TAG];
    run->has_default_splits = args->command == RUN && !run->output && !args->has_split_options;
    run->no_replace = values[OPTION_NO_REPLACE];
    run->quiet = values[OPTION_QUIET];
    run->keep_progress = values[OPTION_PROGRESS];
    while (values[OPTION_VIEW] && strcmp(sm_view_name(run->view), values[OPTION_VIEW]) != 0)
        run->view++;
    while (values[OPTION_MATE] && strcmp(sm_mate_name(run->mate), values[OPTION_MATE]) != 0)
        run->mate++;
    for (enum own_option option = OPTION_NAME; !run->output && option <= OPTION_OVERWRITE; option++)
        if (values[option])
            return sm_fail(err, EINVAL, "--%s needs --output DIR", get_option(option)->name);
    if (values[OPTION_OUTPUT] && check_output_name(run->output, run->quiet, err) < 0)
        return -1;
    if ((run->gather && check_gather(run->gather, err) < 0) || inherit_job_rules(args, err) < 0 ||
        check_update_options(args, err) < 0 || set_default_cache_dir(args, err) < 0)
        return -1;
    if (read_count(args, OPTION_JOBS, 1, MAX_JOBS, &run->jobs, err) < 0 ||
        read_count(args, OPTION_RETRIES, 0, MAX_RETRIES, &run->retries, err) < 0 ||
        (values[OPTION_TIMEOUT] && read_timeout(values[OPTION_TIMEOUT], &run->timeout_ms, err) < 0))
        return -1;
    return read_statuses(values[OPTION_OK_STATUS] ? values[OPTION_OK_STATUS] : "0",
                         run->is_ok_status, err);
}
