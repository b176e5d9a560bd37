/* Detects that the commands of several splits overwrite one file that an ARG names.
 *
 * Each file is sampled after every command. Bytes that were written during the run may be appended
 * to, and a database may be updated in place. Any other change has destroyed a split's output. */
#pragma once

#include "common/argument_files.h"

/* Any number of threads may share one. */
struct overwrite_monitor;

/* `paths` comes from list_argument_paths for `command`, and must outlive the monitor, which the
 * caller frees. */
struct overwrite_monitor *overwrite_monitor_open(char *const *command, const sm_string_list *paths,
                                                 struct sm_error *err);

/* Call after each command has exited. Fails with EEXIST if a file has been overwritten. */
int overwrite_monitor_check(struct overwrite_monitor *monitor, struct sm_error *err);

/* Call before the last command starts. Commands that all exit at once would leave only one state
 * to sample, so if an ARG looks like an output file, this waits briefly until one of the
 * `earlier_count` other commands has left bytes to compare with. */
int overwrite_monitor_stagger(struct overwrite_monitor *monitor, size_t earlier_count,
                              struct sm_error *err);
