/* The supervisor: initializes a run, waits for its workers and shuts it down. Signals are blocked
 * in every thread and read here from a signalfd, so no system call is interrupted and there are no
 * handlers. */
#include "run/run.h"

#include "base/clock.h"
#include "base/cpu_count.h"
#include "base/temp_file.h"
#include "common/file_util.h"
#include "common/message.h"
#include "common/placeholder.h"
#include "common/progress.h"
#include "common/terminal.h"
#include "common/zip_verification.h"
#include "run/default_splits.h"
#include "run/worker.h"

#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <unistd.h>

enum {
    MIN_PIPE_BYTES = 64 << 10,
    /* Once a user's pipes total 64 MiB, Linux limits their new pipes to two pages. */
    ALL_PIPES_BYTES = 16 << 20,
    JOIN_TIMEOUT_MS = 500, /* for threads to exit after SIGKILL */
    THREAD_STACK_BYTES = 1 << 20,
    MALLOC_ARENA_COUNT = 2,
    /* Three pipes while its command starts, and a file for the output. */
    DESCRIPTORS_PER_WORKER = 7,
    DESCRIPTORS_PER_TAG = 2,
    EXIT_BY_SIGNAL = 128,
};

struct supervisor {
    struct run run;
    struct worker *workers;
    size_t worker_count; /* started so far */
    struct default_splits defaults;
    int signal_fd;
    int fatal_signal;
    bool has_blocked_threads;
    bool has_unread_input; /* the stream was stopped before its end */
    int finish_result;
    struct sm_error finish_error;
};

static size_t get_max_worker_count(const struct run_settings *settings)
{
    return get_thread_limit_for_descriptors(DESCRIPTORS_PER_WORKER +
                                            (settings->tag ? DESCRIPTORS_PER_TAG : 0));
}

size_t run_get_round_robin_limit(const struct run_settings *settings)
{
    if (!settings->command || settings->retries || settings->skip_empty ||
        settings->view != SM_VIEW_DATA ||
        get_used_placeholders(settings, nullptr) & MOUNT_PLACEHOLDERS)
        return 0;
    return MIN(settings->jobs > 0 ? settings->jobs : SIZE_MAX, get_max_worker_count(settings));
}

static size_t count_workers(const struct run *run, size_t requested_count)
{
    if (sm_plan_is_round_robin(run->plan))
        return run->info.split_count;
    size_t worker_count = sm_plan_is_streamed(run->plan)
                              ? requested_count
                              : MAX(MIN(requested_count, run->info.split_count), 1);
    size_t max_count = get_max_worker_count(run->settings);

    if (max_count < worker_count && !run->settings->quiet)
        print_message("running %zu job%s at a time, not %zu; more need a higher `ulimit -Hn`",
                      max_count, get_plural_suffix(max_count), worker_count);
    return MIN(worker_count, max_count);
}

static int block_signals(struct supervisor *supervisor, struct sm_error *err)
{
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP};
    sigset_t mask;

    sigemptyset(&mask);
    for (size_t index = 0; index < SM_COUNT(signals); index++) {
        struct sigaction action;

        /* A signal that was inherited as ignored, as under nohup, stays ignored. */
        if (sigaction(signals[index], nullptr, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&mask, signals[index]);
    }
    supervisor->signal_fd = signalfd(-1, &mask, SFD_CLOEXEC | SFD_NONBLOCK);
    if (supervisor->signal_fd < 0)
        return sm_fail_errno(err, nullptr, "create a signalfd");
    /* When these are blocked, write() fails with EPIPE or EFBIG. Commands get the original mask. */
    sigaddset(&mask, SIGPIPE);
    sigaddset(&mask, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &mask, &supervisor->run.original_mask);
    (void)signal(SIGCHLD, SIG_DFL);
    /* Commands are not in the terminal's foreground process group. They inherit SIG_IGN, so reading
     * the terminal fails with EIO instead of stopping them indefinitely. */
    (void)signal(SIGTTIN, SIG_IGN);
    (void)signal(SIGTTOU, SIG_IGN);
    return 0;
}

/* A thread usually reserves 8 MiB of stack and a 64 MiB heap, so a few dozen workers would exhaust
 * a cluster's `ulimit -v`. */
static void limit_address_space()
{
    pthread_attr_t attributes;

    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK_BYTES);
    pthread_setattr_default_np(&attributes);
    pthread_attr_destroy(&attributes);
    mallopt(M_ARENA_MAX, MALLOC_ARENA_COUNT);
}

/* Raises `signal_number` and unblocks it briefly, so that its default action occurs. */
static void raise_blocked_signal(int signal_number)
{
    sigset_t signal_set;

    sigemptyset(&signal_set);
    sigaddset(&signal_set, signal_number);
    (void)raise(signal_number);
    pthread_sigmask(SIG_UNBLOCK, &signal_set, nullptr);
    pthread_sigmask(SIG_BLOCK, &signal_set, nullptr);
}

/* Returns true if a progress bar is shown. */
static bool begin_progress(struct run *run)
{
    struct split_iterator iterator = ITERATE_SPLITS(run->plan);
    uint64_t bytes = 0;
    size_t splits = 0;

    for (struct split split; next_split(&iterator, &split);) {
        if (run_is_split_done(run, &split))
            continue;
        bytes += split.info.stored_size;
        splits++;
    }
    if (splits < run->info.split_count)
        print_message("%s: %zu of %zu splits are already done",
                      run->settings->update ? "updating" : "resuming",
                      run->info.split_count - splits, run->info.split_count);
    return progress_begin(run->settings->command ? "run" : "split", bytes,
                          sm_plan_is_streamed(run->plan) ? PROGRESS_STREAM : splits);
}

/* Without a mount, each attempt writes its split to temporary files. */
static void start_mount(struct run *run)
{
    const char *parent = sm_get_temporary_directory();
    struct sm_error cause;

    run->command.mount = private_mount_start(run->plan, parent, &cause);
    if (!run->command.mount && !run->settings->quiet)
        print_message("%.*s; each running split is a temporary file in %s instead",
                      (int)strcspn(cause.message, ";"), cause.message, SM_ESCAPED(parent));
}

static int prepare_run(struct supervisor *supervisor, size_t worker_count, struct sm_error *err)
{
    struct run *run = &supervisor->run;

    if ((run->settings->command &&
         command_prepare(&run->command, run->settings, run->plan, err) < 0) ||
        block_signals(supervisor, err) < 0)
        return -1;
    limit_address_space();
    run->pipe_capacity =
        (int)MAX(MIN(ALL_PIPES_BYTES / (2 * worker_count), MAX_PIPE_BYTES), MIN_PIPE_BYTES);
    supervisor->workers = sm_new(worker_count, sizeof *supervisor->workers, err);
    if (!supervisor->workers)
        return -1;
    run->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (run->wake_fd < 0)
        return sm_fail_errno(err, nullptr, "create an eventfd");
    bool is_streamed = sm_plan_is_streamed(run->plan);

    if (run->command.needs_paths && !is_streamed)
        start_mount(run);
    run->destination = (run->settings->output ? directory_destination_open : ordered_stdout_open)(
        run->settings, run->plan, worker_count, err);
    if (!run->destination ||
        (is_streamed && !(run->splits.stream = split_stream_start(run->plan, err))))
        return -1;
    bool has_progress_bar = !run->settings->quiet && begin_progress(run);

    if (!run->settings->tag && !(has_progress_bar && run->settings->command))
        return 0;
    run->stderr_relay = stderr_relay_start(worker_count, run->settings->tag, err);
    return run->stderr_relay ? 0 : -1;
}

static void signal_commands(struct supervisor *supervisor, int signal_number)
{
    for (size_t worker = 0; worker < supervisor->worker_count; worker++)
        subprocess_signal(&supervisor->workers[worker].subprocess, signal_number);
}

static void suspend_run(struct supervisor *supervisor)
{
    int64_t start_ms = sm_get_monotonic_ms();

    signal_commands(supervisor, SIGSTOP);
    terminal_clear_status();
    raise_blocked_signal(SIGTSTP);
    for (size_t worker = 0; worker < supervisor->worker_count; worker++)
        subprocess_postpone_timeout(&supervisor->workers[worker].subprocess,
                                    sm_get_monotonic_ms() - start_ms);
    signal_commands(supervisor, SIGCONT);
}

static void handle_signal(struct supervisor *supervisor)
{
    struct signalfd_siginfo info;

    if (read(supervisor->signal_fd, &info, sizeof info) != sizeof info)
        return;
    if (info.ssi_signo == SIGTSTP) {
        suspend_run(supervisor);
    } else if (supervisor->fatal_signal == 0) {
        supervisor->fatal_signal = (int)info.ssi_signo;
        run_stop(&supervisor->run, nullptr);
    } else {
        signal_commands(supervisor, SIGKILL);
    }
}

static void handle_timers(struct supervisor *supervisor)
{
    struct run *run = &supervisor->run;

    for (size_t worker = 0; run->settings->timeout_ms && worker < supervisor->worker_count;
         worker++)
        subprocess_enforce_timeout(&supervisor->workers[worker].subprocess);
    if (!run->is_stopping)
        default_splits_report_if_due(&supervisor->defaults, run->plan);
    progress_add(0, 0);
}

static void poll_events(struct supervisor *supervisor)
{
    struct run *run = &supervisor->run;
    struct pollfd sources[] = {{.fd = supervisor->signal_fd, .events = POLLIN},
                               {.fd = run->wake_fd, .events = POLLIN}};

    (void)poll(sources, SM_COUNT(sources), PROGRESS_INTERVAL_MS);
    if (sources[0].revents)
        handle_signal(supervisor);
    if (sources[1].revents)
        (void)eventfd_read(run->wake_fd, &(eventfd_t){});
    handle_timers(supervisor);
}

static void wait_with_timeout(struct supervisor *supervisor, int timeout_ms)
{
    int64_t deadline_ms = sm_get_monotonic_ms() + timeout_ms;

    while (supervisor->run.active_thread_count > 0 && sm_get_monotonic_ms() < deadline_ms)
        poll_events(supervisor);
}

/* Waits for the active threads to exit. Returns false if some are still blocked after SIGKILL and
 * the timeout, as in a write to a pipe that is not being read. */
static bool wait_for_threads(struct supervisor *supervisor)
{
    struct run *run = &supervisor->run;

    while (run->active_thread_count > 0 && !run->is_stopping)
        poll_events(supervisor);
    supervisor->defaults.report_ms = 0;
    progress_end();
    if (run->is_stopping) {
        signal_commands(supervisor, supervisor->fatal_signal ? supervisor->fatal_signal : SIGTERM);
        sm_plan_cancel(run->plan);
        wait_with_timeout(supervisor, GRACE_MS);
        signal_commands(supervisor, SIGKILL);
        wait_with_timeout(supervisor, JOIN_TIMEOUT_MS);
    }
    supervisor->has_blocked_threads = run->active_thread_count > 0;
    return !supervisor->has_blocked_threads;
}

static const char *describe_end(const struct run *run)
{
    if (run->is_stopping)
        return "halted; ";
    if (!run->failures.is_systematic)
        return "";
    if (run->splits.next_position >= run->info.split_count)
        return "the first splits all failed in the same way; ";
    return "stopped, as the first splits all failed in the same way (--keep-going runs the "
           "others); ";
}

/* Fails with ECHILD if any split failed, listing the indexes in the syntax of --only. */
static int check_failures(struct supervisor *supervisor, struct sm_error *err)
{
    struct run *run = &supervisor->run;
    SM_AUTO_FREE struct sm_buffer list = {};
    size_t failure_count = failure_log_list(&run->failures, &list);

    if (failure_count == 0)
        return 0;
    if (sm_buffer_check(&list, err) < 0)
        return -1;
    return sm_fail(err, ECHILD, "%s%zu of %zu split%s%s%s failed: %s%s", describe_end(run),
                   failure_count, run->info.split_count, get_plural_suffix(run->info.split_count),
                   run->has_added_splits ? " of " : "", supervisor->defaults.option, list.data,
                   supervisor->has_unread_input ? "; the rest of the pipe was not processed" : "");
}

static void *finish_destination(void *context)
{
    struct supervisor *supervisor = context;
    struct run *run = &supervisor->run;
    bool is_complete =
        !run->has_error && !supervisor->has_unread_input && run->failures.indexes.count == 0;

    /* An output directory verifies its input before it writes _SUCCESS. */
    if (!run->settings->output && verify_stored_members(run->plan, &supervisor->finish_error) < 0)
        run_stop(run, &supervisor->finish_error);
    else
        supervisor->finish_result = run->destination->finish_job(
            run->destination, run->info.split_count, is_complete, &supervisor->finish_error);
    run_notify_thread_exit(run);
    return nullptr;
}

/* Verifying the input can be slow, so it runs on another thread while this one handles signals. */
static int finish_run(struct supervisor *supervisor, struct sm_error *err)
{
    struct run *run = &supervisor->run;
    struct thread_group finish_thread = {};

    if (!run->is_stopping) {
        if (!run->settings->quiet && run->settings->output)
            progress_begin("checking", 0, 0);
        run->active_thread_count++;
        if (thread_group_add(&finish_thread, finish_destination, supervisor, err) < 0) {
            run_stop(run, err);
            run_notify_thread_exit(run);
        }
        if (wait_for_threads(supervisor))
            thread_group_join(&finish_thread);
    }
    if (run->is_stopping)
        return run->destination->abort_job ? run->destination->abort_job(run->destination, err) : 0;
    return supervisor->finish_result < 0 ? sm_fail_with(err, &supervisor->finish_error) : 0;
}

/* Call once the workers have exited. An error in the input becomes the run's, but does not stop it,
 * so the outputs of the splits before the error are written. */
static void end_stream(struct supervisor *supervisor)
{
    struct run *run = &supervisor->run;
    struct sm_error err;
    int result = split_stream_get_result(run->splits.stream, &run->info.split_count, &err);

    supervisor->has_unread_input = result == 0;
    if (result < 0 && !atomic_exchange(&run->has_error, true))
        run->error = err;
}

static int get_run_result(struct supervisor *supervisor, struct sm_error *err)
{
    struct run *run = &supervisor->run;
    struct sm_error finish_error;
    bool is_finished = finish_run(supervisor, &finish_error) == 0;

    if (run->has_error)
        *err = run->error;
    else if (check_failures(supervisor, err) == 0)
        return is_finished ? 0 : sm_fail_with(err, &finish_error);
    if (!is_finished)
        print_message("%s", finish_error.message);
    return -1;
}

static int run_workers(struct supervisor *supervisor, size_t worker_count, struct sm_error *err)
{
    struct run *run = &supervisor->run;

    while (supervisor->worker_count < worker_count && !run->is_stopping) {
        if (worker_start(&supervisor->workers[supervisor->worker_count], run,
                         supervisor->worker_count, err) < 0)
            run_stop(run, err);
        else
            supervisor->worker_count++;
    }
    if (wait_for_threads(supervisor))
        for (size_t worker = 0; worker < supervisor->worker_count; worker++)
            worker_join(&supervisor->workers[worker]);
    failure_log_flush(&run->failures);
    if (run->splits.stream)
        end_stream(supervisor);

    int result = get_run_result(supervisor, err);

    private_mount_stop(run->command.mount);
    run->command.mount = nullptr;
    /* A worker that is blocked on standard output cannot remove its own temporary files. */
    for (size_t worker = 0; worker < supervisor->worker_count; worker++)
        if (supervisor->workers[worker].files.root)
            (void)remove_tree(AT_FDCWD, supervisor->workers[worker].files.root);
    if (supervisor->fatal_signal) {
        raise_blocked_signal(supervisor->fatal_signal);
        _exit(EXIT_BY_SIGNAL + supervisor->fatal_signal); /* PID 1 ignores the signal */
    }
    if (result < 0 && err->code == EPIPE)
        raise_blocked_signal(SIGPIPE);
    /* Threads that were never joined may still use what the caller would free. */
    if (supervisor->has_blocked_threads)
        _exit(result < 0 ? report_error(err) : EXIT_FAILURE);
    return result;
}

static void free_supervisor(struct supervisor *supervisor)
{
    struct run *run = &supervisor->run;

    progress_end();
    stderr_relay_stop(run->stderr_relay);
    split_stream_free(run->splits.stream);
    private_mount_stop(run->command.mount);
    if (run->destination)
        run->destination->close(run->destination);
    close_if_open(&supervisor->signal_fd);
    close_if_open(&run->wake_fd);
    command_free(&run->command);
    failure_log_free(&run->failures);
    free(supervisor->workers);
}

int run_command(const struct run_settings *settings, struct sm_plan *plan, struct sm_error *err)
{
    struct supervisor supervisor = {
        .run = {.settings = settings, .original_policy = sched_getscheduler(0), .wake_fd = -1},
        .defaults = {.worker_count =
                         settings->jobs > 0 ? settings->jobs : sm_get_usable_cpu_count()},
        .signal_fd = -1,
    };
    struct run *run = &supervisor.run;

    run->plan = default_splits_choose_plan(&supervisor.defaults, settings, plan);
    run->has_added_splits = run->plan != plan;
    run->info = get_plan_info(run->plan);
    run->splits = ITERATE_SPLITS(run->plan);
    size_t worker_count = count_workers(run, supervisor.defaults.worker_count);

    /* A pipe's splits are lost unless they run, so it has a limit of its own. */
    failure_log_init(&run->failures, worker_count,
                     !settings->keep_going && !sm_plan_is_streamed(plan));
    int result = prepare_run(&supervisor, worker_count, err);

    if (result == 0)
        result = run_workers(&supervisor, worker_count, err);
    free_supervisor(&supervisor);
    if (run->has_added_splits) {
        report_skipped_records(run->plan, settings->quiet);
        sm_plan_close(run->plan);
    }
    return result;
}
