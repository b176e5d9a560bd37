/* Writing to standard output and error around a status line, such as a progress bar. Any thread
 * may call these. */
#pragma once

#include "base/io.h"

/* The default of /proc/sys/fs/pipe-max-size. */
enum { MAX_PIPE_BYTES = 1 << 20 };

/* If `fd` is a pipe, tries to set its capacity to `bytes`, to reduce context switches. */
void enlarge_pipe(int fd, int bytes);

/* As sm_write_all, but first erases the status line, since `fd` may be the terminal. */
int terminal_write(int fd, const void *data, size_t size);

/* True if `fd` is a terminal that understands escape sequences. */
bool terminal_is_capable(int fd);

/* Returns the width of the terminal `fd`, or 80 if it is unknown. */
int terminal_get_column_count(int fd);

/* Returns true if `fd` is a pipe or socket, whose reader may overwrite the status line. */
bool is_pipe_or_socket(int fd);

/* Replaces the status line on standard error with `text`, unless that would overwrite an
 * unterminated line or the process is in the background. */
void terminal_show_status(const char *text);
void terminal_clear_status();
