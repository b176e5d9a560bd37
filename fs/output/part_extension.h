/* Checks the extensions of --name against a part's content, and selects its codec. Jobs with a job
 * file version below 3 are not checked, and keep the codec selection of that version. */
#pragma once

#include "common/run_settings.h"

/* The bytes of an output that check_output_extension needs, unless the output is shorter. */
enum { OUTPUT_HEAD_BYTES = 512 };
enum { EXTENSION_BYTES = 16 };

/* Returns the codec for sm_compressor_open that --name asks for, or null. */
const char *get_part_codec(const struct run_settings *settings);

/* For `split`: fails with EINVAL if --name contradicts the format of an input file. */
int check_input_extension(const struct run_settings *settings, const struct sm_plan *plan,
                          struct sm_error *err);

/* For `run`: fails with EBADMSG if --name contradicts an output that starts with `head`. Otherwise
 * sets `*codec` to the codec that the output has yet to be compressed with, or to null. */
int check_output_extension(const struct run_settings *settings, struct sm_bytes head,
                           const char **codec, struct sm_error *err);

/* For `run` with no --name: returns the extension of an output of `split` that starts with `head`,
 * or no bytes if its format is not evident. It is shorter than EXTENSION_BYTES. */
struct sm_bytes detect_output_extension(const struct split *split, struct sm_bytes head);
