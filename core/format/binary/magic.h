/* Detection of the formats that start with a fixed magic number. */
#pragma once

#include "format/common/window.h"

enum { SM_MAGIC_SIZE = 4 };

/* The `recognise` callback of a format whose `variant` is its magic number. */
static inline enum sm_verdict sm_recognise_magic(struct sm_parser *parser, struct sm_window head,
                                                 enum sm_clue clue, bool *matches)
{
    *matches = clue == SM_BY_MAGIC && head.size >= SM_MAGIC_SIZE &&
               memcmp(head.data, parser->format->variant, SM_MAGIC_SIZE) == 0;
    return SM_DONE;
}
