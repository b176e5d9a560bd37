/* Reading a file's header once its format is chosen. */
#pragma once

#include "format/registry.h"

/* Initializes `context` to run `format` on the file of `probe`. */
void sm_probe_init_parser(struct sm_probe *probe, const struct sm_format *format,
                          const struct sm_format_options *options,
                          struct sm_parser_context *context);

/* Fills probe->layout and applies --header. Returns SM_DONE, SM_MORE, or SM_FAILED with the
 * probe's error filled. */
enum sm_verdict sm_header_read(const struct sm_format_options *options, struct sm_probe *probe);
