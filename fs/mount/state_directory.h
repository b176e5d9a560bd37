/* The per-user directory for state that persists between mounts (XDG_STATE_HOME). */
#pragma once

#include <limits.h>

/* Writes the path of `name` in the state directory to `path`, and tries to create its parent
 * directories. */
void get_state_path(const char *name, char path[PATH_MAX]);
