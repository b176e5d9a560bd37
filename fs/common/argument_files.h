/* Files that the command's ARGs name with no placeholder, and that every split therefore shares. */
#pragma once

#include "base/buffer.h"
#include "common/run_settings.h"

/* Appends, once each, the texts in `command`'s ARGs that may be paths: each ARG, the value of an
 * `option=value`, and the tokens of an inline script. Texts with a placeholder are omitted. */
int list_argument_paths(char *const *command, sm_string_list *paths, struct sm_error *err);

/* Returns the first of `paths` that is an input file or an input directory, or null. */
const char *find_input_path(const sm_string_list *paths, const struct sm_plan *plan);

/* True if an ARG tells the command which part of the input to read, as `--shard {#}` does. */
bool has_shard_argument(char *const *command);

/* True if `path` follows an output option or a `>` redirection in `command`. */
bool is_output_argument(char *const *command, const char *path);
