/* Detection of binary files by extension, magic number and content. */
#pragma once

#include "format/common/window.h"

/* PLINK genotype files share the extension .bed with BED tracks, and may contain no NUL. */
#define SM_PLINK_MAGIC "l\033\001"

/* Returns the name of the binary format whose signature starts `head`, or null. */
const char *sm_find_signature(const struct sm_parser *parser, struct sm_window head);

/* Returns whether the file's signature or extension is that of a known binary format, such as
 * Parquet, BAM or zip. */
bool sm_is_binary_container(const struct sm_parser *parser, struct sm_window head);

/* Returns whether `head` contains a NUL and is not UTF-16. */
bool sm_has_nul_bytes(struct sm_window head);

/* Returns whether `head` has no such NUL, or has NULs only within lines of text, as padded
 * database fields do. */
bool sm_is_text(struct sm_window head);

/* Returns whether `head` is lines of text, regardless of its NULs. */
bool sm_is_line_oriented(struct sm_window head);
