#include "run/subprocess.h"

#include "base/clock.h"
#include "base/lock_guard.h"
#include "common/inherited_descriptors.h"

#include <fcntl.h>
#include <glob.h>
#include <sched.h>
#include <stdio.h>
#include <sys/pidfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { EXIT_NOT_EXECUTED = 127 };

/* With O_ASYNC, the kernel signals the owner of one end of a pipe when the other end closes. It is
 * set on both ends, since an exiting process closes descriptors in unspecified order. */
int subprocess_init(struct subprocess *subprocess, struct sm_error *err)
{
    *subprocess = (struct subprocess){.lock = PTHREAD_MUTEX_INITIALIZER};
    if (pipe2(subprocess->death_pipe, O_CLOEXEC) < 0)
        return sm_fail_errno(err, nullptr, "create a pipe");
    for (size_t end = 0; end < SM_COUNT(subprocess->death_pipe); end++) {
        (void)fcntl(subprocess->death_pipe[end], F_SETSIG, SIGKILL);
        (void)fcntl(subprocess->death_pipe[end], F_SETFL, O_ASYNC);
    }
    return 0;
}

static void set_death_pipe_owner(const struct subprocess *subprocess, pid_t group)
{
    for (size_t end = 0; end < SM_COUNT(subprocess->death_pipe); end++)
        (void)fcntl(subprocess->death_pipe[end], F_SETOWN, -group);
}

void subprocess_destroy(struct subprocess *subprocess)
{
    set_death_pipe_owner(subprocess, 0);
    close(subprocess->death_pipe[0]);
    close(subprocess->death_pipe[1]);
    free(subprocess->pidfds.items);
}

/* Runs between vfork and exec, so it makes only system calls. Returns only on failure. */
static void exec_command(const struct subprocess *subprocess, const struct invocation *invocation,
                         const struct spawn_attributes *attributes)
{
    sigset_t stop_signals;

    if (setpgid(0, 0) < 0)
        return;
    /* Discard a SIGTSTP that arrived before setpgid: it would stop the child before exec, and so
     * block the parent in vfork. */
    sigemptyset(&stop_signals);
    sigaddset(&stop_signals, SIGTSTP);
    (void)sigtimedwait(&stop_signals, nullptr, &(struct timespec){});
    if (dup2(attributes->input_fd, STDIN_FILENO) < 0 ||
        dup2(attributes->output_fd, STDOUT_FILENO) < 0 ||
        dup2(attributes->error_fd, STDERR_FILENO) < 0 ||
        setrlimit(RLIMIT_NOFILE, attributes->descriptor_limit) < 0 ||
        sigprocmask(SIG_SETMASK, attributes->signal_mask, nullptr) < 0)
        return;
    if (attributes->policy == SCHED_OTHER)
        (void)sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){});
    inherited_descriptors_exclude_others();
    set_death_pipe_owner(subprocess, getpid());
    execve(invocation->program, invocation->arguments, invocation->environment);
}

/* posix_spawn cannot restore RLIMIT_NOFILE, and makes over a hundred system calls to reset signal
 * handlers, of which this process has none. */
static pid_t spawn_process(const struct subprocess *subprocess, const struct invocation *invocation,
                           const struct spawn_attributes *attributes, volatile int *exec_errno)
{
    // NOLINTBEGIN(*.vfork,*.Vfork,bugprone-unsafe-functions,cert-msc*)
    pid_t pid = vfork();

    if (pid == 0) {
        exec_command(subprocess, invocation, attributes);
        *exec_errno = errno;
        _exit(EXIT_NOT_EXECUTED);
    }
    // NOLINTEND(*.vfork,*.Vfork,bugprone-unsafe-functions,cert-msc*)
    return pid;
}

static void set_child(struct subprocess *subprocess, pid_t pid,
                      const struct spawn_attributes *attributes)
{
    SM_LOCK_GUARD(&subprocess->lock);
    struct stat status;

    subprocess->pid = pid;
    subprocess->has_timed_out = false;
    if (attributes->timeout_ms == 0)
        return;
    subprocess->deadline_ms = sm_get_monotonic_ms() + attributes->timeout_ms;
    subprocess->output_inode = fstat(attributes->output_fd, &status) == 0 ? status.st_ino : 0;
}

int subprocess_start(struct subprocess *subprocess, const struct invocation *invocation,
                     const struct spawn_attributes *attributes, struct sm_error *err)
{
    volatile int exec_errno = 0;
    pid_t pid = spawn_process(subprocess, invocation, attributes, &exec_errno);

    if (pid < 0)
        return sm_fail_errno(err, nullptr, "start a process");
    set_child(subprocess, pid, attributes);
    if (exec_errno == 0)
        return 0;
    subprocess_reap(subprocess);
    if (exec_errno == ENOEXEC || exec_errno == ENOENT)
        return sm_fail(err, exec_errno, "%s: cannot run; a script needs a valid #! line",
                       SM_ESCAPED(invocation->program));
    errno = exec_errno;
    return sm_fail_errno(err, invocation->program, "run");
}

void subprocess_wait(struct subprocess *subprocess)
{
    siginfo_t info = {};

    (void)TEMP_FAILURE_RETRY(waitid(P_PID, (id_t)subprocess->pid, &info, WEXITED | WNOWAIT));
    SM_LOCK_GUARD(&subprocess->lock);
    bool has_exited = info.si_code == CLD_EXITED;

    subprocess->deadline_ms = 0;
    subprocess->exit_info =
        (struct exit_info){has_exited ? info.si_status : -1, has_exited ? 0 : info.si_status,
                           subprocess->has_timed_out};
}

void subprocess_reap(struct subprocess *subprocess)
{
    pid_t pid = subprocess->pid;

    pthread_mutex_lock(&subprocess->lock);
    subprocess->pid = 0;
    subprocess->deadline_ms = 0;
    while (subprocess->pidfds.count > 0)
        close(subprocess->pidfds.items[--subprocess->pidfds.count]);
    pthread_mutex_unlock(&subprocess->lock);
    (void)TEMP_FAILURE_RETRY(waitpid(pid, nullptr, 0));
}

static void track_process(struct subprocess *subprocess, pid_t pid)
{
    struct sm_error err;
    int fd = pidfd_open(pid, 0);

    if (fd >= 0 && SM_PUSH(subprocess->pidfds, &err, fd) < 0)
        close(fd);
}

/* Some descendants, such as timeout(1) and its child, leave the process group. Each process is
 * stopped before its children are listed, and is signalled after them, so that they are not
 * reparented before they are found. Each is added to the pidfds of `tracker`, unless that is null.
 */
static void signal_tree(pid_t pid, int signal_number, struct subprocess *tracker)
{
    char text[64];
    glob_t lists = {};

    kill(pid, SIGSTOP);
    (void)snprintf(text, sizeof text, "/proc/%d/task/*/children", pid);
    size_t list_count = glob(text, GLOB_NOSORT, nullptr, &lists) == 0 ? lists.gl_pathc : 0;

    for (size_t thread = 0; thread < list_count; thread++) {
        FILE *list = fopen(lists.gl_pathv[thread], "re");

        while (list && fscanf(list, "%63s", text) == 1)
            signal_tree((pid_t)strtol(text, nullptr, 10), signal_number, tracker);
        if (list)
            (void)fclose(list);
    }
    globfree(&lists);
    if (tracker)
        track_process(tracker, pid);
    kill(pid, signal_number);
}

/* A /proc from outside our PID namespace would name the wrong processes. */
static bool is_proc_in_own_namespace()
{
    char self[32] = "";

    return readlink("/proc/self", self, sizeof self - 1) > 0 &&
           strtol(self, nullptr, 10) == getpid();
}

static void signal_all(const struct subprocess *subprocess, int signal_number)
{
    if (is_proc_in_own_namespace())
        signal_tree(subprocess->pid, signal_number, nullptr);
    kill(-subprocess->pid, signal_number);
    for (size_t index = 0; index < subprocess->pidfds.count; index++)
        (void)pidfd_send_signal(subprocess->pidfds.items[index], signal_number, nullptr, 0);
}

/* The caller holds the lock. */
static void signal_child(const struct subprocess *subprocess, int signal_number)
{
    signal_all(subprocess, SIGSTOP);
    signal_all(subprocess, signal_number);
    if (signal_number != SIGSTOP && signal_number != SIGKILL)
        signal_all(subprocess, SIGCONT);
}

void subprocess_signal(struct subprocess *subprocess, int signal_number)
{
    SM_LOCK_GUARD(&subprocess->lock);
    if (subprocess->pid > 0)
        signal_child(subprocess, signal_number);
}

/* Tracks the child's descendants, since SIGTERM may orphan some, and the processes that write to
 * its stdout pipe, since the attempt lasts until that is closed. */
static void track_processes(struct subprocess *subprocess)
{
    char expected[32];
    glob_t links = {};
    size_t link_count =
        glob("/proc/[0-9]*/fd/1", GLOB_NOSORT, nullptr, &links) == 0 ? links.gl_pathc : 0;

    signal_tree(subprocess->pid, SIGSTOP, subprocess);
    (void)snprintf(expected, sizeof expected, "pipe:[%ju]", (uintmax_t)subprocess->output_inode);
    for (size_t index = 0; index < link_count; index++) {
        const char *link = links.gl_pathv[index];
        char target[sizeof expected] = "";

        if (readlink(link, target, sizeof target - 1) > 0 && strcmp(target, expected) == 0)
            track_process(subprocess, (pid_t)strtol(link + strlen("/proc/"), nullptr, 10));
    }
    globfree(&links);
}

void subprocess_enforce_timeout(struct subprocess *subprocess)
{
    SM_LOCK_GUARD(&subprocess->lock);
    if (subprocess->deadline_ms == 0 || sm_get_monotonic_ms() < subprocess->deadline_ms)
        return;
    if (is_proc_in_own_namespace())
        track_processes(subprocess);
    signal_child(subprocess, subprocess->has_timed_out ? SIGKILL : SIGTERM);
    subprocess->has_timed_out = true;
    subprocess->deadline_ms = sm_get_monotonic_ms() + GRACE_MS;
}

void subprocess_postpone_timeout(struct subprocess *subprocess, int64_t delay_ms)
{
    SM_LOCK_GUARD(&subprocess->lock);
    if (subprocess->deadline_ms != 0)
        subprocess->deadline_ms += delay_ms;
}
