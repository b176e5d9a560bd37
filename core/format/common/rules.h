/* The behaviours that depend on the version of the split algorithm (`rules`) or on --hadoop, as
 * named flags. A saved plan or a half-done job keeps its version, so the condition of a released
 * flag must not change: add a flag instead. */
#pragma once

#include "splitmount_format.h"

/* FLAG(name, condition), where v2 and v3 mean that version or a later one. */
// clang-format off
#define SM_RULE_FLAGS(FLAG) \
    /* Listing */ \
    FLAG(filters_listing, !hadoop)                 /* drop duplicates; an input must match a file */ \
    FLAG(drops_sidecars, v2 && !hadoop)            /* index and checksum files are not inputs */ \
    FLAG(drops_metadata, v3 && !hadoop)            /* nor are schema and README files */ \
    FLAG(lists_like_hadoop, hadoop)                /* no recursion; MapFile directories */ \
    FLAG(lists_zip_members, v2 && !hadoop)         /* a zip file is a directory */ \
    FLAG(requires_job_commit, v2 && !hadoop)       /* reject a directory with _temporary */ \
    FLAG(detects_tables, v3 && !hadoop)            /* Delta, Iceberg and Hudi tables */ \
    FLAG(reads_hive_partitions, v3 && !hadoop)     /* key=value directories */ \
    /* Codec and format detection */ \
    FLAG(uses_hadoop_codecs, hadoop)               /* and splits only what Hadoop does */ \
    FLAG(inspects_codec, v2)                       /* look past the magic number */ \
    FLAG(detects_formats, !hadoop)                 /* otherwise every file is text */ \
    FLAG(checks_signatures, v3 && !hadoop)         /* reject content of another format */ \
    FLAG(finds_inner_extensions, v2)               /* as in a.csv.1 */ \
    FLAG(detects_by_content, v2)                   /* CSV, JSON, PLINK and line-prefix formats */ \
    FLAG(refines_signatures, v3)                   /* XML roots, VCF or vCard, letter case */ \
    FLAG(detects_cr_lines, v3)                     /* CSV and JSON by content, with no LF */ \
    FLAG(checks_records_at, v3)                    /* every file must be JSON or XML */ \
    /* Records and headers */ \
    FLAG(reads_like_hadoop, hadoop)                /* record readers match Hadoop's quirks */ \
    FLAG(detects_csv_dialect, v2)                  /* quoting, rare separators, header row */ \
    FLAG(refines_csv_header, v3)                   /* prose and multi-index header rows */ \
    FLAG(refines_xml_header, v3)                   /* preambles, roots without children */ \
    FLAG(checks_track_lines, v3)                   /* reject a second track in BED and GFF */ \
    FLAG(parses_schemas, v3)                       /* compare Avro and Parquet field by field */ \
    FLAG(rewrites_sam_header, v3)                  /* so sorted BAM files can share a split */ \
    FLAG(parses_tar_extensions, v3)                /* global pax headers, sparse files */ \
    FLAG(checks_tar_members, v3)                   /* padding, and links when reordering */ \
    /* Key groups and paired reads */ \
    FLAG(groups_by_name, v2)                       /* any number of reads; genomics keys */ \
    FLAG(groups_related_records, v3)               /* bulk actions, WARC captures, tar samples */ \
    FLAG(groups_by_region, v3)                     /* overlapping features, whole genes */ \
    FLAG(validates_keys, v3)                       /* reject unusable keys and --weights */ \
    FLAG(matches_all_mates, v2)                    /* R3, I1, I2 and unpaired files */ \
    FLAG(detects_paired_format, v2)                /* --paired does not imply FASTQ */ \
    FLAG(separates_samples, v2)                    /* paired files share no split by default */ \
    /* Planning and reordering */ \
    FLAG(assigns_reads_by_start, v2)               /* a read belongs where its first byte is */ \
    FLAG(aligns_to_row_groups, v3 && !hadoop)      /* a piece spans exactly its row groups */ \
    FLAG(rejects_empty_splits, v2)                 /* -n above the count of unsplittable files */ \
    FLAG(sizes_like_hadoop, hadoop)                /* default and minimum split sizes, NLine */ \
    FLAG(uses_hadoop_hash, hadoop)                 /* HashPartitioner */ \
    FLAG(reorders_losslessly, v3)                  /* keep trailers; reject bytes between records */ \
    FLAG(draws_by_read_name, v3)                   /* --weights keeps SAM mates together */ \
    FLAG(streams_pipes, v3 && !hadoop)             /* otherwise a pipe is spooled */ \
    FLAG(digests_split_settings, v2)               /* the plan digest covers how it is split */
// clang-format on

#define SM_DECLARE_FLAG(name, condition) bool name;
#define SM_INIT_FLAG(name, condition) .name = (condition),

struct sm_rules {
    SM_RULE_FLAGS(SM_DECLARE_FLAG)
};

/* Returns the flags for `options`. Once inlined, reading one flag costs only its condition. Code
 * that has a `struct sm_settings` reads its `rules` member instead. */
static inline struct sm_rules sm_get_rules(const struct sm_format_options *options)
{
    bool v2 = options->rules >= 2;
    bool v3 = options->rules >= 3;
    bool hadoop = options->hadoop;

    return (struct sm_rules){SM_RULE_FLAGS(SM_INIT_FLAG)};
}
