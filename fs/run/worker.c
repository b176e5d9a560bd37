#include "run/worker.h"

#include "common/file_util.h"
#include "common/message.h"
#include "common/progress.h"
#include "run/empty_split.h"
#include "run/failure_message.h"
#include "run/write_split.h"

#include <unistd.h>

/* Each failed split of a pipe leaves a file, so an endless one must not be read for ever. */
enum { MAX_STREAM_FAILURES = 10 };

/* Returns true if another process of the job has committed the split. That process may have removed
 * this attempt's staging directory, so the attempt's failure does not fail the job. */
static bool is_superseded(const struct run *run, const struct attempt *attempt)
{
    return run->destination->is_committed &&
           run->destination->is_committed(run->destination, attempt);
}

static void report_progress(void *context, uint64_t stored_bytes)
{
    struct worker *worker = context;
    uint64_t bytes = MIN(stored_bytes, worker->unreported_bytes);

    worker->unreported_bytes -= bytes;
    progress_add(bytes, 0);
}

/* Returns the read end of the command's stdout pipe, or -1 with `attempt->err` filled. */
static int start_command(struct worker *worker, struct attempt *attempt)
{
    const struct run *run = worker->run;
    struct sm_error *err = &attempt->err;
    SM_CLEANUP(invocation_free) struct invocation invocation = {};
    int output[2];

    if (command_expand(&run->command, attempt, &worker->files, &invocation, err) < 0 ||
        (run->command.needs_paths
             ? stdin_probe_open(&worker->input_fd, err)
             : feeder_open_input(&worker->feeder, &worker->input_fd, err)) < 0 ||
        feeder_open_pipe(&worker->feeder, output, err) < 0)
        return -1;
    struct spawn_attributes attributes = {
        .input_fd = worker->input_fd,
        .output_fd = output[1],
        .error_fd = stderr_relay_begin(run->stderr_relay, worker->number, worker->split.index),
        .policy = run->original_policy,
        .signal_mask = &run->original_mask,
        .descriptor_limit = &run->settings->descriptor_limit,
        .timeout_ms = run->settings->timeout_ms,
    };

    if (subprocess_start(&worker->subprocess, &invocation, &attributes, err) < 0)
        close_if_open(&output[0]);
    close(output[1]);
    if (!run->command.needs_paths)
        close_if_open(&worker->input_fd);
    return output[0];
}

/* Returns true, and stops the run, if the command read stdin and never opened its split's path. The
 * usual cause is a {} intended for jq, awk or xargs. */
static bool has_ignored_split_path(struct worker *worker)
{
    struct run *run = worker->run;
    struct sm_error error;

    if ((run->command.mount ? private_mount_take_opened(run->command.mount, worker->split.position)
                            : split_files_may_be_read(&worker->files)) ||
        !stdin_probe_is_read(worker->input_fd))
        return false;
    sm_error_set(&error, ECHILD, nullptr,
                 "split %zu: %s read its standard input, and never opened the path that took the "
                 "place of a placeholder such as {}; if those braces are the command's own, give "
                 "--no-replace",
                 worker->split.index, SM_ESCAPED(run->settings->command[0]));
    run_stop(run, &error);
    return true;
}

/* Fails if a successful command read the unsplit input, overwrote a file shared by all splits, or
 * edited a temporary file that replaces a read-only mount. */
static int check_argument_files(const struct worker *worker, struct sm_error *err)
{
    const struct run *run = worker->run;

    if (feeder_is_ignored(&worker->feeder))
        return sm_fail(err, ECHILD,
                       "split %zu: %s never read its standard input, and its ARG %s is the unsplit "
                       "input, so every split would repeat the same work; write %s in place of "
                       "that path%s",
                       worker->split.index, SM_ESCAPED(run->settings->command[0]),
                       SM_ESCAPED(run->command.input_path),
                       run->info.paired ? "{R1} or {R2}" : "{}",
                       run->settings->no_replace ? ", and drop --no-replace" : "");
    if (!run->splits.stream && split_files_are_modified(&worker->files))
        return sm_fail(err, EROFS,
                       "split %zu: %s changed or removed the split's file, which is a read-only "
                       "copy; have it write to standard output or to {#out}",
                       worker->split.index, SM_ESCAPED(run->settings->command[0]));
    return run->command.monitor ? overwrite_monitor_check(run->command.monitor, err) : 0;
}

static bool has_read_error(struct worker *worker, struct sm_error *err)
{
    if (worker->run->command.mount)
        return private_mount_take_error(worker->run->command.mount, worker->split.position, err);
    if (!worker->feeder.has_read_error)
        return sm_split_check(worker->split.plan, worker->split.position, err) < 0;
    *err = worker->feeder.read_error;
    return true;
}

static enum outcome get_outcome(struct worker *worker, struct sm_error *err)
{
    const struct run *run = worker->run;
    const struct exit_info *exit_info = &worker->subprocess.exit_info;
    const char *name = run->settings->command[0];

    if (run->is_stopping)
        return STOPPED;
    if (has_read_error(worker, err))
        return READ_FAILED;
    if (run->command.needs_paths && !exit_info->has_timed_out && has_ignored_split_path(worker))
        return STOPPED;
    if (exit_info->has_timed_out)
        sm_error_set(err, ETIMEDOUT, nullptr, "%s timed out after %g s", SM_ESCAPED(name),
                     (double)run->settings->timeout_ms / 1000);
    else if (exit_info->signal_number)
        sm_error_set(err, ECHILD, nullptr, "%s was killed by signal %d (%s)", SM_ESCAPED(name),
                     exit_info->signal_number, strsignal(exit_info->signal_number));
    else if (!run->settings->is_ok_status[exit_info->status])
        sm_error_set(err, ECHILD, nullptr, "%s exited with status %d", SM_ESCAPED(name),
                     exit_info->status);
    else
        return SUCCEEDED;
    return COMMAND_FAILED;
}

static enum outcome try_command(struct worker *worker, struct attempt *attempt)
{
    struct run *run = worker->run;
    int output_fd = start_command(worker, attempt);

    if (output_fd < 0) {
        if (!worker->files.has_read_error)
            run_stop(run, &attempt->err);
        return run->is_stopping ? STOPPED : READ_FAILED;
    }
    /* The command may have started after the supervisor signalled the others. */
    if (run->is_stopping)
        subprocess_signal(&worker->subprocess, SIGKILL);
    bool needs_feeder = worker->feeder.fd >= 0;

    if (needs_feeder)
        sem_post(&worker->feeder.requested);
    if (run->destination->collect_output(run->destination, attempt, output_fd, &attempt->err) < 0 &&
        !is_superseded(run, attempt))
        run_stop(run, &attempt->err);
    close(output_fd);
    if (needs_feeder)
        (void)TEMP_FAILURE_RETRY(sem_wait(&worker->feeder.finished));
    subprocess_wait(&worker->subprocess);
    stderr_relay_flush(run->stderr_relay, worker->number);

    enum outcome outcome = get_outcome(worker, &attempt->err);

    if (outcome == SUCCEEDED && check_argument_files(worker, &attempt->err) < 0) {
        run_stop(run, &attempt->err);
        outcome = STOPPED;
    }
    if (outcome == STOPPED || worker->subprocess.exit_info.has_timed_out)
        subprocess_signal(&worker->subprocess, SIGKILL);
    subprocess_reap(&worker->subprocess);
    return outcome;
}

static enum outcome try_write_split(struct worker *worker, struct attempt *attempt)
{
    struct run *run = worker->run;
    struct sm_error *err = &attempt->err;

    if (write_split(run->settings, &worker->split, attempt->staging_directory,
                    worker->feeder.progress, err) == 0)
        return SUCCEEDED;
    if (is_no_space_errno(err->code)) {
        sm_error_set(err, err->code, run->settings->output, "%s", err->message);
        run_stop(run, err);
    }
    return run->is_stopping ? STOPPED : READ_FAILED;
}

/* The user did not ask for the empty splits that dividing for the workers can add. The one with the
 * start of the input always runs, as a header with no records may still need output. */
static bool is_skipped(const struct run *run, const struct split *split)
{
    bool is_optional = run->has_added_splits && (split->index > 0 || split->info.stored_size == 0);

    return (run->settings->skip_empty || is_optional) && is_empty_split(split, run->settings->mate);
}

static enum outcome try_split(struct worker *worker, struct attempt *attempt)
{
    struct run *run = worker->run;

    /* A stream's last split is not known in time, so its second one waits instead. */
    bool is_staggered = run->splits.stream ? worker->split.sequence == 1 : worker->split.is_last;

    if (run->command.monitor && is_staggered &&
        overwrite_monitor_stagger(run->command.monitor, worker->split.sequence, &attempt->err) < 0)
        run_stop(run, &attempt->err);
    if (run->destination->begin_attempt(run->destination, attempt, &attempt->err) < 0) {
        if (is_superseded(run, attempt))
            return SUPERSEDED;
        run_stop(run, &attempt->err);
    }
    if (run->is_stopping)
        return STOPPED;
    if (is_skipped(run, &worker->split))
        return SKIPPED;
    enum outcome outcome =
        run->settings->command ? try_command(worker, attempt) : try_write_split(worker, attempt);

    close_if_open(&worker->input_fd);
    close_if_open(&worker->feeder.fd);
    split_files_remove(&worker->files);
    bool may_lack_directory = outcome == COMMAND_FAILED ||
                              (outcome == READ_FAILED && is_missing_errno(attempt->err.code));

    return may_lack_directory && is_superseded(run, attempt) ? SUPERSEDED : outcome;
}

/* Corrupt (EBADMSG), changed (ESTALE) or oversized (E2BIG) input would fail again on a retry. */
static bool is_retryable(enum outcome outcome, const struct sm_error *err)
{
    return outcome == COMMAND_FAILED || (outcome == READ_FAILED && err->code != EBADMSG &&
                                         err->code != ESTALE && err->code != E2BIG);
}

static void record_failure(struct worker *worker, const struct attempt *attempt,
                           enum outcome outcome)
{
    struct run *run = worker->run;
    SM_AUTO_FREE struct sm_buffer message = {};
    struct sm_error err;
    bool is_command_failure = outcome == COMMAND_FAILED;

    append_failure_message(run->settings, attempt,
                           is_command_failure ? &worker->subprocess.exit_info : nullptr, &message);
    ssize_t failure_count =
        sm_buffer_check(&message, &err) < 0
            ? -1
            : failure_log_add(&run->failures, &worker->split,
                              is_command_failure ? &attempt->err : nullptr, message.data, &err);

    if (run->splits.stream && failure_count == MAX_STREAM_FAILURES)
        split_stream_stop(run->splits.stream);
    if (failure_count < 0 || run->settings->halt)
        run_stop(run, failure_count < 0 ? &err : nullptr);
}

static void run_split(struct worker *worker)
{
    struct run *run = worker->run;
    struct attempt attempt = {};
    struct sm_error error;

    worker->unreported_bytes = worker->split.info.stored_size;
    for (size_t retries = run->settings->retries; !attempt.is_final && !run->is_stopping;
         retries--) {
        attempt = (struct attempt){worker->number, &worker->split, .is_final = retries == 0};
        enum outcome outcome = try_split(worker, &attempt);

        attempt.is_final |= !is_retryable(outcome, &attempt.err);
        if (outcome == SUCCEEDED || outcome == SUPERSEDED)
            failure_log_flush(&run->failures);
        else if ((outcome == COMMAND_FAILED || outcome == READ_FAILED) && attempt.is_final)
            record_failure(worker, &attempt, outcome);
        else if (outcome == COMMAND_FAILED || outcome == READ_FAILED)
            print_message("split %zu: %s; retrying", worker->split.index, attempt.err.message);
        if (run->destination->end_attempt(run->destination, &attempt, outcome, &error) < 0)
            run_stop(run, &error);
    }
    progress_add(worker->unreported_bytes, 1);
}

static void *run_splits(void *context)
{
    struct worker *worker = context;
    struct run *run = worker->run;

    run_set_batch_scheduling(run);
    while (!run->is_stopping && !run->failures.is_systematic &&
           next_split(&run->splits, &worker->split)) {
        if (run_is_split_done(run, &worker->split))
            failure_log_flush(&run->failures);
        else
            run_split(worker);
        release_split(&worker->split);
    }
    run_notify_thread_exit(run);
    return nullptr;
}

int worker_start(struct worker *worker, struct run *run, size_t number, struct sm_error *err)
{
    *worker = (struct worker){
        .run = run,
        .number = number,
        .feeder = {.run = run,
                   .split = &worker->split,
                   .subprocess = &worker->subprocess,
                   .progress = {.advance = report_progress, .context = worker}},
        .files = {.settings = run->settings, .split = &worker->split},
        .input_fd = -1,
    };
    if (subprocess_init(&worker->subprocess, err) < 0)
        return -1;
    run->active_thread_count++;
    if (feeder_start(&worker->feeder, err) == 0 &&
        thread_group_add(&worker->thread, run_splits, worker, err) == 0)
        return 0;
    run_notify_thread_exit(run);
    worker_join(worker);
    return -1;
}

void worker_join(struct worker *worker)
{
    thread_group_join(&worker->thread);
    feeder_join(&worker->feeder);
    subprocess_destroy(&worker->subprocess);
}
