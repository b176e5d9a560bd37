#include "cli/plan_setup.h"

#include "base/io.h"
#include "base/path.h"
#include "base/url.h"
#include "common/message.h"
#include "common/placeholder.h"
#include "common/progress.h"
#include "mount/log.h"
#include "mount/mount.h"
#include "output/output_reader.h"
#include "output/update.h"
#include "run/run.h"
#include "splitmount_info.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static void resolve_path(const char *path, char real_path[PATH_MAX])
{
    size_t size = path ? strlen(path) : 0;

    if (path && sm_url_get_scheme(path) == SM_URL_S3)
        (void)snprintf(real_path, PATH_MAX, "%.*s", (int)(size - (path[size - 1] == '/')), path);
    else if (!path || !realpath(path, real_path))
        real_path[0] = '\0';
}

static void handle_notice(void *opaque, const char *message)
{
    const struct plan_context *context = opaque;

    if (!context->args->values[OPTION_QUIET])
        log_line("%s", message);
}

/* Any other file that --save would overwrite stays in the listing, and check_own_files rejects
 * it. */
static bool is_plan_or_empty(const char *path)
{
    static const char opening[] = SM_PLAN_OPENING;
    char head[sizeof opening - 1];
    SM_AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    ssize_t size = fd < 0 ? -1 : read(fd, head, sizeof head);

    return size == 0 || (size == sizeof head && memcmp(head, opening, sizeof head) == 0);
}

static bool is_input(void *opaque, const char *path, const char *real_path, bool is_directory)
{
    struct plan_context *context = opaque;
    const struct arguments *args = context->args;

    if (is_directory) {
        /* Another task of the same job may create it at any moment. */
        if (!context->output_directory[0])
            resolve_path(args->run.output, context->output_directory);
        return strcmp(real_path, context->output_directory) != 0 &&
               !is_splitmount_root(real_path) &&
               output_directory_check_complete(path, get_input_mode(&args->run),
                                               &context->incomplete_error) == 0;
    }
    if (strcmp(real_path, context->standard_output) != 0)
        return strcmp(real_path, context->saved_plan) != 0 || !is_plan_or_empty(real_path);
    if (!args->values[OPTION_QUIET])
        print_message("%s: left out, because the output goes there", SM_ESCAPED(path));
    return false;
}

static void find_own_files(struct plan_context *context)
{
    struct stat status;

    if (context->args->command != MOUNT && fstat(STDOUT_FILENO, &status) == 0 &&
        S_ISREG(status.st_mode))
        resolve_path("/proc/self/fd/1", context->standard_output);
    resolve_path(context->args->values[OPTION_SAVE], context->saved_plan);
}

/* The listing filter is not called for files named explicitly or by a saved plan. */
static int check_own_files(const struct plan_context *context, const struct sm_plan *plan,
                           size_t file_count, struct sm_error *err)
{
    const struct run_settings *run = &context->args->run;
    char replaced_directory[PATH_MAX];

    resolve_path(run->update || run->overwrite ? run->output : nullptr, replaced_directory);
    for (size_t file = 0; file < file_count; file++) {
        struct sm_file_info info = get_file_info(plan, file);
        const char *inner_path = sm_get_path_within(info.real_path, replaced_directory);

        if (inner_path && *inner_path)
            return sm_fail_in(err, EINVAL, info.path,
                              "is an input inside %s, whose parts the job would replace; write to "
                              "another directory, then rename it",
                              SM_ESCAPED(run->output));
        if (strcmp(info.real_path, context->standard_output) == 0 ||
            strcmp(info.real_path, context->saved_plan) == 0)
            return sm_fail(err, EINVAL, "%s: is both an input and the output",
                           SM_ESCAPED(info.path));
    }
    return 0;
}

static int check_sources(struct sm_plan *plan, struct sm_error *err)
{
    struct split_iterator splits = ITERATE_SPLITS(plan);
    size_t checked_file = SIZE_MAX;

    for (struct split split; next_split(&splits, &split);) {
        struct sm_piece_info last = get_piece_info(&split, split.info.piece_count - 1);

        if ((split.info.piece_count > 1 || last.file != checked_file) &&
            sm_split_check(plan, split.position, err) < 0)
            return -1;
        checked_file = last.file;
    }
    return 0;
}

static int check_plan(const struct plan_context *context, struct sm_plan *plan,
                      struct sm_error *err)
{
    struct sm_plan_info info = get_plan_info(plan);
    enum sm_mate mate = context->args->run.mate;
    bool has_mate = mate == SM_ALL;

    /* Other pipes are refused with the arguments. A URL is known to be one only by now. */
    if ((context->args->run.resume || context->args->run.update) && sm_plan_has_pipe(plan))
        return sm_fail(
            err, EINVAL,
            "%s needs an input that can be read again, but a URL is read as a pipe, "
            "as its server ignores Range or gives no length or validator; download it to "
            "a file first",
            context->args->values[OPTION_UPDATE] ? "--update" : "--resume");
    if (mate != SM_ALL && info.mate_count == 1)
        return sm_fail(err, EINVAL, "--mate needs --paired");
    for (size_t column = 0; column < info.mate_count; column++)
        has_mate |= info.mates[column] == mate;
    if (!has_mate)
        return sm_fail(err, EINVAL, "--mate: the input has no files of mate %s",
                       sm_mate_name(mate));
    if (check_own_files(context, plan, info.file_count, err) < 0)
        return -1;
    return context->args->plan_path ? check_sources(plan, err) : 0;
}

/* {dir} needs a mount, and info.json describes a split by its offsets in a file. */
static bool can_stream(const struct arguments *args)
{
    return (args->command == RUN || args->command == SPLIT || args->command == CAT ||
            args->command == INFO) &&
           args->run.view != SM_VIEW_INFO && args->run.view != SM_VIEW_MANIFEST &&
           !(get_used_placeholders(&args->run, nullptr) & PLACEHOLDER_BIT(SPLIT_DIRECTORY));
}

static struct sm_plan *open_for_command(const struct arguments *args, struct sm_error *err)
{
    if (args->command == INFO)
        sm_options_prepare_overview(args->options,
                                    args->values[OPTION_COUNT] ? SM_OVERVIEW_COUNT : 0);
    if (!can_stream(args))
        return sm_plan_open(args->options, err);
    if (args->command == CAT && args->run.view == SM_VIEW_DATA && !args->run.gather)
        return sm_plan_open_for_send(args->options, err);
    return sm_plan_open_round_robin(args->options, run_get_round_robin_limit(&args->run), err);
}

/* An error or a notice is left to open_plan, which lists the input again. */
bool is_output_current(struct plan_context *context)
{
    const struct arguments *args = context->args;
    struct sm_error ignored;

    if (!args->run.update || args->run.overwrite)
        return false;
    find_own_files(context);
    sm_options_set_hooks(args->options, &(struct sm_hooks){.context = context, .filter = is_input});
    if (update_is_current(&args->run, args->options, &ignored) <= 0 ||
        context->incomplete_error.code)
        return false;
    if (!args->run.quiet)
        print_message("%s: is up to date", SM_ESCAPED(args->run.output));
    return true;
}

struct sm_plan *open_plan(struct plan_context *context, struct sm_error *err)
{
    const struct arguments *args = context->args;

    if (args->values[OPTION_SAVE] &&
        sm_options_set(args->options, "keep-scratch", nullptr, err) < 0)
        return nullptr;
    find_own_files(context);
    sm_options_set_hooks(args->options,
                         &(struct sm_hooks){context, is_input, handle_notice, progress_set});
    sm_options_set_hooks(args->run.resources, &(struct sm_hooks){.progress = progress_set});
    if (!args->values[OPTION_QUIET])
        progress_begin("planning", 0, 0);
    struct sm_plan *plan = open_for_command(args, err);

    progress_end();

    if (context->incomplete_error.code)
        *err = context->incomplete_error;
    if (context->incomplete_error.code || !plan || check_plan(context, plan, err) < 0) {
        sm_plan_close(plan);
        return nullptr;
    }
    if (args->command != INFO)
        handle_notice(context, get_plan_info(plan).summary);
    return plan;
}
