/* The built-in formats, in the order in which they are tried. X(NAME) is sm_format_NAME. */
#pragma once

#include "splitmount_format.h"

/* clang-format off */
#define SM_FORMATS(X) \
    X(text) X(csv) X(json) X(jsonl) X(xml) X(tar) X(tfrecord) X(warc) \
    X(fastq) X(fasta) X(vcf) X(sam) X(gtf) X(gff) X(bed) \
    X(maf) X(genbank) X(embl) X(sdf) X(mol2) X(mbox) X(vcard) X(w3c) X(zeek) \
    X(parquet) X(avro) X(bam) X(bcf) X(cram) \
    X(kv) X(fixed) X(seq) X(whole)
/* clang-format on */

#define SM_DECLARE_FORMAT(name) extern const struct sm_format sm_format_##name;
SM_FORMATS(SM_DECLARE_FORMAT)

/* These share the name "text" with sm_format_text: the options say which one serves. */
extern const struct sm_format sm_format_delimited;
extern const struct sm_format sm_format_multiline;

/* Their names, with spaces between. */
#define SM_SPACE_AND_NAME(name) " " #name
#define SM_FORMAT_NAMES (&(SM_FORMATS(SM_SPACE_AND_NAME))[1])
