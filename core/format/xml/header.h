/* Finds the end of an XML document's header, and the elements that it leaves open. These
 * functions return SM_DONE, SM_MORE, or SM_FAILED after parser->reject. */
#pragma once

#include "format/xml/scanner.h"

/* Sets `*end` to the header's size, or to 0 if the document is one empty tag. */
enum sm_verdict sm_xml_find_body(struct sm_parser *parser, struct sm_window window, size_t *end);

/* Fills `*stack` with the elements that are open at the end of `header`. */
enum sm_verdict sm_xml_find_open_elements(struct sm_parser *parser, struct sm_bytes header,
                                          struct sm_xml_stack *stack);

/* Returns whether the tag starts an element that --records-at names. */
bool sm_xml_is_record_tag(const struct sm_parser *parser, const struct sm_xml_tag *tag);
