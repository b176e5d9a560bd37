/* Measures the CPU time of each thread of a command: thread_times OUTPUT COMMAND [ARGUMENT]...
 *
 * Writes one line for each thread to OUTPUT, with its CPU time in seconds, and exits with the
 * command's status. Child processes are not measured. The command runs under ptrace(2), which stops
 * each thread before it exits. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

static void require(bool has_succeeded, const char *operation)
{
    if (has_succeeded)
        return;
    perror(operation);
    _Exit(125);
}

static void write_cpu_time(FILE *output, pid_t process, pid_t thread)
{
    char path[64];
    char line[128];

    (void)snprintf(path, sizeof path, "/proc/%d/task/%d/schedstat", process, thread);
    FILE *file = fopen(path, "re");
    require(file && fgets(line, sizeof line, file), path);
    (void)fclose(file);
    (void)fprintf(output, "%.6f\n", strtod(line, nullptr) / 1e9);
}

static void send_request(enum __ptrace_request request, pid_t thread, intptr_t data)
{
    /* A thread may have been killed since it stopped. */
    (void)ptrace(request, thread, nullptr, data);
}

int main(int argc, char **argv)
{
    if (argc < 3) {
        (void)fputs("usage: thread_times OUTPUT COMMAND [ARGUMENT]...\n", stderr);
        return 125;
    }
    FILE *output = fopen(argv[1], "we");
    require(output, argv[1]);
    pid_t process = fork();
    require(process >= 0, "fork");
    if (process == 0) {
        require(ptrace(PTRACE_TRACEME, 0, nullptr, nullptr) == 0, "ptrace");
        execvp(argv[2], argv + 2);
        require(false, argv[2]);
    }

    for (int status = 0;;) {
        pid_t thread = waitpid(-1, &status, __WALL);

        require(thread > 0, "waitpid");
        if (thread == process && !WIFSTOPPED(status)) {
            require(fclose(output) == 0, argv[1]);
            return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
        }
        if (!WIFSTOPPED(status))
            continue;
        int signal_number = WSTOPSIG(status);
        if (status >> 16 == PTRACE_EVENT_EXIT)
            write_cpu_time(output, process, thread);
        else if (signal_number == SIGTRAP)
            send_request(PTRACE_SETOPTIONS, thread,
                         PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT);
        /* Tracing itself causes SIGTRAP, and the SIGSTOP of each new thread. */
        send_request(PTRACE_CONT, thread,
                     signal_number == SIGTRAP || signal_number == SIGSTOP ? 0 : signal_number);
    }
}
