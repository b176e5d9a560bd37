/* The mount daemon. It is forked before planning, so no thread or cache has to survive a fork.
 * Until the mount is ready it keeps the parent's terminal and terminates with the parent; then it
 * writes its status to a pipe, and the parent exits with that status. */
#include "base/io.h"
#include "base/url.h"
#include "common/file_util.h"
#include "common/inherited_descriptors.h"
#include "common/split_iterator.h"
#include "common/zip_verification.h"
#include "mount/log.h"
#include "mount/mount.h"
#include "mount/mountpoint.h"
#include "mount/server.h"

#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

struct daemon {
    const struct mount_settings *settings;
    char mountpoint[PATH_MAX];
    bool creates_mountpoint; /* after planning, so that a planning error leaves no directory */
    char source[PATH_MAX];   /* the resolved input, if that is a single path */
    int status_pipe;         /* to the parent; -1 in the foreground, and after use */

    struct server server;
    int underlying_fd; /* the directory underneath the mount */
    struct mtime_store mtime_store;
    int signals;
    struct thread_group indexer;
};

static int log_failure(const struct sm_error *err)
{
    log_line("%s", err->message);
    return EXIT_FAILURE;
}

/* ---- Detaching --------------------------------------------------------------------------- */

/* Sends `status` to the parent, once. Returns false if the write fails because the parent has
 * exited. */
static bool send_status(struct daemon *daemon, int status)
{
    if (daemon->status_pipe < 0)
        return true;
    bool is_reported = write(daemon->status_pipe, &(unsigned char){(unsigned char)status}, 1) == 1;
    close_if_open(&daemon->status_pipe);
    return is_reported;
}

static int detach_daemon(struct daemon *daemon, struct sm_error *err)
{
    int null_fd = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (null_fd < 0)
        return sm_fail_errno(err, "/dev/null", "open");
    dup2(null_fd, STDIN_FILENO);
    dup2(null_fd, STDOUT_FILENO);
    close(null_fd);
    if (chdir("/") < 0 || setsid() < 0 || prctl(PR_SET_PDEATHSIG, 0) < 0)
        return sm_fail_errno(err, nullptr, "detach from the terminal");
    log_redirect();
    return send_status(daemon, EXIT_SUCCESS) ? 0 : sm_fail(err, EPIPE, "interrupted at start-up");
}

/* ---- Serving ---------------------------------------------------------------------------- */

/* Once a member's CRC is known to be wrong, every read of it fails. */
static void *verify_input(void *plan)
{
    struct sm_error err;
    if (verify_stored_members(plan, &err) < 0 && err.code != ECANCELED)
        log_line("%s", err.message);
    return nullptr;
}

static void *index_input(void *plan)
{
    struct sm_error err;
    if (sm_plan_prepare(plan, &err) == 0)
        log_line("indexing is done");
    else if (err.code != ECANCELED)
        log_line("indexing failed: %s", err.message);
    return verify_input(plan);
}

/* Blocks the termination signals, so that none can leave a dead mount, and returns a signalfd for
 * them. */
static int open_signalfd()
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    struct sigaction hangup;
    if (sigaction(SIGHUP, nullptr, &hangup) == 0 && hangup.sa_handler != SIG_IGN) /* nohup */
        sigaddset(&signals, SIGHUP);
    signal(SIGPIPE, SIG_IGN);
    sigprocmask(SIG_BLOCK, &signals, nullptr);
    return signalfd(-1, &signals, SFD_CLOEXEC);
}

/* Returns whether a signal arrived, or the session ended, within `timeout_ms`. */
static bool wait_for_shutdown(const struct daemon *daemon, int timeout_ms)
{
    struct pollfd fds[] = {{daemon->signals, POLLIN, 0}, {daemon->server.loop.stop_fd, POLLIN, 0}};
    return TEMP_FAILURE_RETRY(poll(fds, 2, timeout_ms)) != 0;
}

/* Prints the start-up notices, then switches to the log file and detaches, as the settings
 * require. */
static int finish_startup(struct daemon *daemon, size_t unindexed_count, struct sm_error *err)
{
    const struct mount_settings *settings = daemon->settings;
    if (wait_for_shutdown(daemon, 0))
        return sm_fail(err, EINTR, "interrupted at start-up");
    if (daemon->creates_mountpoint && !settings->quiet)
        log_line("made the mountpoint %s", SM_ESCAPED(settings->mountpoint));
    if (unindexed_count > 0 && !settings->quiet)
        log_line("still indexing %zu file%s; a split that the index has not reached waits for it",
                 unindexed_count, get_plural_suffix(unindexed_count));
    if (settings->foreground && !settings->log_path)
        return 0;
    if (log_prepare(settings->log_path, daemon->mountpoint, err) < 0 && !settings->quiet)
        log_line("%s; the causes of read errors will be lost, unless --log names another file",
                 err->message);
    if (!settings->foreground)
        return detach_daemon(daemon, err);
    log_redirect();
    return 0;
}

static int create_mountpoint(struct daemon *daemon, struct sm_error *err)
{
    const char *path = daemon->settings->mountpoint;
    if (sm_make_directories(path, ACCESSPERMS) < 0)
        return sm_fail_errno(err, path, "make the mountpoint");
    return mountpoint_check(path, daemon->mountpoint, err);
}

/* Returns the first input that is a URL, or null. */
static const char *find_remote_input(const struct sm_plan *plan)
{
    for (size_t file = 0, count = get_plan_info(plan).file_count; file < count; file++) {
        struct sm_file_info info = get_file_info(plan, file);

        if (sm_url_get_scheme(info.real_path) != SM_URL_NONE)
            return info.path;
    }
    return nullptr;
}

static int serve_mount(struct daemon *daemon, struct sm_error *err)
{
    struct server *server = &daemon->server;
    const char *remote_input = find_remote_input(server->plan);
    if (remote_input && server->allow_other)
        return sm_fail_in(err, EINVAL, remote_input,
                          "allow_other would let other users read with your credentials; "
                          "leave it out, and let each user mount the URL");
    /* A remote input is fetched only as it is read. */
    size_t unindexed_count = remote_input ? 0 : sm_plan_unindexed(server->plan);
    daemon->signals = open_signalfd();
    if (daemon->creates_mountpoint && create_mountpoint(daemon, err) < 0)
        return -1;
    daemon->underlying_fd = open(daemon->mountpoint, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (daemon->signals < 0 || daemon->underlying_fd < 0)
        return sm_fail_errno(err, daemon->settings->mountpoint, "mount");
    mtime_store_init(&daemon->mtime_store, server->plan, daemon->mountpoint, daemon->underlying_fd);
    if (server_start(server, err) < 0)
        return -1;
    mountpoint_set_state(daemon->underlying_fd, server->device, DAEMON_ALIVE, true);
    mountpoint_set_state(daemon->underlying_fd, server->device, DAEMON_SERVING, true);

    int result = finish_startup(daemon, unindexed_count, err);
    if (result == 0) {
        /* If this thread cannot be started, readers build the index on demand. */
        if ((unindexed_count > 0 || (!remote_input && has_stored_members(server->plan))) &&
            thread_group_add(&daemon->indexer, unindexed_count > 0 ? index_input : verify_input,
                             server->plan, err) < 0)
            log_failure(err);
        wait_for_shutdown(daemon, -1);
    }
    mountpoint_set_state(daemon->underlying_fd, server->device, DAEMON_SERVING, false);
    sm_plan_cancel(server->plan);
    server_stop(server);
    thread_group_join(&daemon->indexer);
    return result;
}

/* `underlying_fd` stays open: `unmount` detects process exit by the release of its locks. */
static int plan_and_serve(struct daemon *daemon)
{
    /* With per-thread malloc arenas, memory use would grow with the thread count. */
    mallopt(M_ARENA_MAX, 1);
    struct sm_error err;
    struct sm_plan *plan = daemon->settings->open_plan(daemon->settings->context, &err);
    /* Inherited descriptors stay open during planning, for --plan <(...). After that, one could
     * keep a pipe from reaching EOF, or keep a lock held. In the foreground none is recorded. */
    inherited_descriptors_close();
    if (!plan)
        return report_error(&err);
    const char *source = SM_REDACTED(daemon->settings->source);
    daemon->server = (struct server){
        .plan = plan,
        .mountpoint = daemon->mountpoint,
        .source = realpath(source, daemon->source) ? daemon->source : source,
        .allow_other = daemon->settings->allow_other,
        .mtime_store = &daemon->mtime_store,
    };
    int status = serve_mount(daemon, &err) < 0 ? log_failure(&err) : EXIT_SUCCESS;
    if (status != EXIT_SUCCESS && daemon->creates_mountpoint)
        rmdir(daemon->mountpoint);
    sm_plan_close(plan);
    return status;
}

/* ---- Forking ---------------------------------------------------------------------------- */

static int run_child(struct daemon *daemon, pid_t parent)
{
    if (prctl(PR_SET_PDEATHSIG, SIGTERM) < 0 || getppid() != parent)
        return EXIT_FAILURE;
    int status = plan_and_serve(daemon);
    send_status(daemon, status);
    return status;
}

static int wait_for_child(pid_t child, int status_pipe)
{
    unsigned char status;
    bool is_reported = TEMP_FAILURE_RETRY(read(status_pipe, &status, 1)) == 1;
    close(status_pipe);
    if (is_reported && status == EXIT_SUCCESS)
        return EXIT_SUCCESS;
    int wait_status = 0;
    TEMP_FAILURE_RETRY(waitpid(child, &wait_status, 0));
    if (is_reported)
        return status;
    log_line("the daemon ended before the mount was ready%s%s",
             WIFSIGNALED(wait_status) ? ": " : "",
             WIFSIGNALED(wait_status) ? strsignal(WTERMSIG(wait_status)) : "");
    return EXIT_FAILURE;
}

int mount_command(const struct mount_settings *settings)
{
    struct daemon daemon = {settings, .status_pipe = -1};
    struct sm_error err;
    int is_missing = mountpoint_is_missing(settings->mountpoint, &err);
    if (is_missing < 0 ||
        (!is_missing && mountpoint_check(settings->mountpoint, daemon.mountpoint, &err) < 0))
        return log_failure(&err);
    daemon.creates_mountpoint = is_missing;
    if (settings->foreground)
        return plan_and_serve(&daemon);
    if (inherited_descriptors_record(&err) < 0)
        return log_failure(&err);

    int fds[2];
    pid_t parent = getpid();
    pid_t child = pipe2(fds, O_CLOEXEC) < 0 ? -1 : fork();
    if (child < 0) {
        sm_error_from_errno(&err, nullptr, "start the daemon");
        return log_failure(&err);
    }
    if (child == 0) {
        close(fds[0]);
        daemon.status_pipe = fds[1];
        return run_child(&daemon, parent);
    }
    close(fds[1]);
    return wait_for_child(child, fds[0]);
}
