/* Explains why two files have different values of layout.schema. */
#pragma once

#include "format/common/window.h"

/* Appends an escaped clause that names the column or metadata key, and its value "in the first" and
 * "in the second" file. Reads only each file's header and footer. Appends "their schemas differ" if
 * `format` describes no schema, or a read fails. */
void sm_append_schema_difference(const struct sm_format *format,
                                 const struct sm_format_options *options, struct sm_excerpt first,
                                 struct sm_excerpt other, struct sm_buffer *out);
