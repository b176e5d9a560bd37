#include "remote/credential_process.h"

#include "remote/http_message.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

constexpr size_t MAX_OUTPUT_SIZE = SM_MIB;

/* Unquotes the word at `*cursor` in place, and advances past it. Returns false if a quote is not
 * closed. */
static bool unquote_word(char **cursor)
{
    char *in = *cursor, *out = in, quote = '\0';

    for (; *in && (quote || !strchr(" \t", *in)); in++) {
        if (*in == '\\' && in[1] && (!quote || (quote == '"' && strchr("\"\\", in[1]))))
            *out++ = *++in;
        else if (*in == quote)
            quote = '\0';
        else if (!quote && strchr("\"'", *in))
            quote = *in;
        else
            *out++ = *in;
    }
    *cursor = in + (*in != '\0');
    *out = '\0';
    return !quote;
}

static int spawn_process(char **arguments, int output_fd, pid_t *pid, struct sm_error *err)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t no_signals;

    sigemptyset(&no_signals);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &no_signals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    posix_spawn_file_actions_init(&actions);
    int code = posix_spawn_file_actions_adddup2(&actions, output_fd, STDOUT_FILENO);
    /* Standard input may be one of the job's inputs. */
    if (code == 0 && !isatty(STDIN_FILENO))
        code = posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    if (code == 0)
        code = posix_spawnp(pid, arguments[0], &actions, &attributes, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return code == 0 ? 0
                     : sm_fail(err, EACCES, "cannot run the credential_process '%s': %s",
                               SM_ESCAPED(arguments[0]), strerror(code));
}

static int read_output(int fd, const atomic_bool *cancelled, struct sm_buffer *output,
                       struct sm_error *err)
{
    while (!cancelled || !*cancelled) {
        char chunk[4096];

        if (poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, SM_HTTP_CANCEL_INTERVAL_MS) <= 0)
            continue;
        ssize_t count = read(fd, chunk, sizeof chunk);
        if (count < 0)
            return sm_fail_errno(err, nullptr, "read the output of the credential_process");
        if (count == 0)
            return sm_buffer_check(output, err);
        sm_buffer_add(output, chunk, (size_t)count);
        if (output->size > MAX_OUTPUT_SIZE)
            return sm_fail(err, EACCES, "the credential_process printed more than 1 MiB");
    }
    return sm_fail(err, ECANCELED, "cancelled");
}

static int capture_output(char **arguments, const atomic_bool *cancelled, struct sm_buffer *output,
                          struct sm_error *err)
{
    int pipe_fds[2], status = 0;
    pid_t pid;

    if (pipe2(pipe_fds, O_CLOEXEC) < 0)
        return sm_fail_errno(err, nullptr, "create a pipe for the credential_process");
    int result = spawn_process(arguments, pipe_fds[1], &pid, err);
    close(pipe_fds[1]);
    if (result == 0) {
        if ((result = read_output(pipe_fds[0], cancelled, output, err)) < 0)
            kill(pid, SIGKILL);
        (void)TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
    }
    close(pipe_fds[0]);
    if (result == 0 && status != 0)
        return sm_fail(err, EACCES, "the credential_process '%s' failed with %s %d",
                       SM_ESCAPED(arguments[0]), WIFEXITED(status) ? "exit status" : "signal",
                       WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status));
    return result;
}

int sm_run_credential_process(const char *command, const atomic_bool *cancelled,
                              struct sm_buffer *output, struct sm_error *err)
{
    SM_AUTO_FREE char *words = sm_copy_string(command, err);
    SM_AUTO_FREE char **arguments = sm_new(strlen(command) + 1, sizeof *arguments, err);
    size_t count = 0;

    if (!words || !arguments)
        return -1;
    for (char *cursor = words; *(cursor += strspn(cursor, " \t"));) {
        arguments[count++] = cursor;
        if (!unquote_word(&cursor))
            return sm_fail(err, EINVAL, "the credential_process has a quote that is not closed");
    }
    return count ? capture_output(arguments, cancelled, output, err)
                 : sm_fail(err, EINVAL, "the credential_process is empty");
}
