/* The children of an XML root that describe the document, and so belong in every split. */
#pragma once

#include "base/buffer.h"
#include "splitmount_format.h"

/* Returns whether the vocabulary whose root is `root` defines `child` as document metadata. */
bool sm_xml_is_vocabulary_preamble(struct sm_bytes root, struct sm_bytes child);

/* Returns whether `child` is a conventional name for document metadata under any root. */
bool sm_xml_is_generic_preamble(struct sm_bytes child);

/* Appends the names of the complete elements in `header`, as in "<title> <link>". Appends nothing
 * if `header` has only start tags. */
void sm_xml_list_preamble(struct sm_bytes header, struct sm_buffer *out);
