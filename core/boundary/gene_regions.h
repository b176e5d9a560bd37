/* Regions of a GTF or GFF file that no cut may enter, although they hold several key groups: the
 * lines of one gene lie in more than one of them, or a ##FASTA section ends the file.
 *
 * No sample can rule these out, so the first call for a file scans all of it. */
#pragma once

#include "boundary/input_file.h"

/* Decoded offsets of the starts of two key groups. `end` is UINT64_MAX at the file's end. */
struct sm_gene_region {
    uint64_t start;
    uint64_t end;
};

/* False for any other format, and before rules 3. The functions below then find nothing. */
bool sm_may_have_gene_regions(const struct sm_file *file);

/* Returns 1 with `*region` if a split point at `position` lies strictly inside it, 0 if none, or
 * -1. */
SM_MUST_USE int sm_find_gene_region(struct sm_file *file, struct sm_position position,
                                    struct sm_gene_region *region, struct sm_error *err);

/* Returns 1 if the file has a ##FASTA section that its head and tail could not show, 0 if not, or
 * -1. Only a compressed file is scanned for it. */
SM_MUST_USE int sm_has_hidden_sequences(struct sm_file *file, struct sm_error *err);

/* Fails if the file has any region, since `option` moves each key group by itself. */
SM_MUST_USE int sm_check_genes_are_contiguous(struct sm_file *file, const char *option,
                                              struct sm_error *err);

void sm_gene_regions_free(struct sm_gene_regions *regions);
