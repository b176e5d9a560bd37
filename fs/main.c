/* Entry point: parses the command line and dispatches to a command. */
#include "cli/commands.h"
#include "cli/help.h"
#include "cli/plan_setup.h"
#include "common/inherited_descriptors.h"
#include "common/message.h"
#include "common/zip_verification.h"
#include "mount/mount.h"
#include "output/output_reader.h"
#include "output/part_sources.h"
#include "run/run.h"
#include "splitmount_output.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* If descriptor 0, 1 or 2 were closed, the next open() would reuse it. Each closed one is opened on
 * /dev/null with the opposite access mode, so that I/O on it still fails. */
static int reserve_standard_descriptors(struct sm_error *err)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 &&
            open("/dev/null", fd == STDIN_FILENO ? O_WRONLY : O_RDONLY) < 0)
            return sm_fail_errno(err, "/dev/null", "open");
    return 0;
}

static int raise_descriptor_limit(struct rlimit *original, struct sm_error *err)
{
    if (getrlimit(RLIMIT_NOFILE, original) < 0)
        return sm_fail_errno(err, nullptr, "read the descriptor limit");
    (void)setrlimit(RLIMIT_NOFILE, &(struct rlimit){original->rlim_max, original->rlim_max});
    return 0;
}

static void print_generated(const char *what)
{
    if (strcmp(what, "man") == 0)
        print_manual();
    else if (strcmp(what, "bash") == 0)
        print_bash_completion();
    else
        print_zsh_completion();
}

static struct sm_plan *open_mount_plan(void *context, struct sm_error *err)
{
    return open_plan(context, err);
}

static int mount_input(struct plan_context *context)
{
    const struct arguments *args = context->args;
    struct mount_settings settings = {
        .mountpoint = args->mountpoint,
        .source = args->source,
        .log_path = args->values[OPTION_LOG],
        .allow_other = args->values[OPTION_ALLOW_OTHER],
        .foreground = args->values[OPTION_FOREGROUND],
        .quiet = args->values[OPTION_QUIET],
        .open_plan = open_mount_plan,
        .context = context,
    };

    return mount_command(&settings);
}

static int run_on_plan(const struct arguments *args, struct sm_plan *plan, struct sm_error *err)
{
    SM_CLEANUP(part_sources_free) struct part_sources sources = {};
    struct run_settings settings = args->run;

    if (settings.update) {
        sm_plan_terminate_files(plan);
        if (part_sources_init(&sources, plan, err) < 0)
            return -1;
        settings.sources = sources.items;
    }
    return run_command(&settings, plan, err);
}

/* EPIPE is not reported: the reader closed the pipe because it needs no more output. */
static int get_exit_status(int result, const struct sm_error *err)
{
    return result == 0 ? EXIT_SUCCESS : err->code == EPIPE ? EXIT_FAILURE : report_error(err);
}

/* Returns true for a plain `cat` of an output directory. Its parts are
 * gathered using the headers that the job saved, rather than by content detection. */
static bool is_output_directory_cat(const struct arguments *args)
{
    if (args->command != CAT || args->has_plan_options || args->run.view != SM_VIEW_DATA ||
        args->run.mate != SM_ALL)
        return false;
    struct job job = job_read(args->source, get_input_mode(&args->run));

    return job.version > 0 && job.version <= JOB_VERSION;
}

/* Returns true if the input is a table whose records have the columns of their Hive partitions. */
static bool has_partition_columns(const struct arguments *args)
{
    struct sm_error ignored;
    struct sm_plan *plan = sm_plan_open(args->options, &ignored);
    bool has_columns = plan && sm_plan_has_partitioned_input(plan) &&
                       sm_plan_check_one_partition(plan, "", "", &ignored) == 0;

    sm_plan_close(plan);
    return has_columns;
}

static int cat_output_directory(const struct arguments *args, struct sm_error *err)
{
    struct run_settings settings = args->run;
    int result = output_directory_print(args->source, &settings, err);

    if (result == 0 || err->code != EXDEV || !has_partition_columns(args))
        return result;
    settings.drop_partitions = true;
    return output_directory_print(args->source, &settings, err);
}

/* If an earlier write to stdout failed, errno must still hold its error. */
static int flush_output(struct sm_error *err)
{
    return fflush(stdout) == 0 && !ferror(stdout) ? 0
                                                  : sm_fail_errno(err, nullptr, "write the output");
}

static int run_plan_command(struct plan_context *context)
{
    static int (*const commands[COMMAND_COUNT])(const struct arguments *, struct sm_plan *,
                                                struct sm_error *) = {
        [INFO] = info_command, [PLAN] = plan_command, [CAT] = cat_command,
        [RUN] = run_on_plan,   [SPLIT] = run_on_plan, [INDEX] = index_command};
    const struct arguments *args = context->args;
    struct sm_error err;

    if (is_output_directory_cat(args))
        return get_exit_status(cat_output_directory(args, &err), &err);
    if (is_output_current(context))
        return EXIT_SUCCESS;
    struct sm_plan *plan = open_plan(context, &err);

    if (!plan)
        return report_error(&err);
    int result = commands[args->command](args, plan, &err);

    if (result == 0)
        result = flush_output(&err);
    if (result == 0 && args->command == CAT && !args->run.output)
        result = verify_stored_members(plan, &err);

    report_skipped_records(plan, args->run.quiet);
    sm_plan_close(plan);
    return get_exit_status(result, &err);
}

static int dispatch_command(const struct arguments *args)
{
    struct plan_context context = {.args = args};
    struct sm_error err;

    if (args->values[OPTION_HELP])
        print_help(args->has_command_name ? args->command : COMMAND_COUNT);
    else if (args->values[OPTION_VERSION])
        puts("splitmount " SM_VERSION);
    else if (args->values[OPTION_GENERATE])
        print_generated(args->values[OPTION_GENERATE]);
    else if (args->command == UNMOUNT)
        return unmount_command(args->mountpoint);
    else if (args->command == CACHE)
        return get_exit_status(cache_command(args, &err), &err);
    else
        return args->command == MOUNT ? mount_input(&context) : run_plan_command(&context);
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    struct arguments args = {};
    struct sm_error err;
    int status;

    if (reserve_standard_descriptors(&err) < 0 ||
        raise_descriptor_limit(&args.run.descriptor_limit, &err) < 0 ||
        arguments_parse(&args, argc, argv, &err) < 0 ||
        (args.command == RUN && inherited_descriptors_record(&err) < 0))
        status = report_error(&err);
    else
        status = dispatch_command(&args);
    arguments_free(&args);
    return status == EXIT_SUCCESS ? get_exit_status(flush_output(&err), &err) : status;
}
