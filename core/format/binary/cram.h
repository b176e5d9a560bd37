/* The hooks of the cram format. */
#pragma once

#include "format/schema/description.h"

/* The `describe_schema` hook. */
enum sm_verdict sm_cram_describe_schema(struct sm_parser *parser, struct sm_excerpt file,
                                        struct sm_schema *schema);
