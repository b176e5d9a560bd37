/* The command-line settings of `run`, `split` and `cat`. */
#pragma once

#include "common/split_iterator.h"

#include <sys/resource.h>

enum { EXIT_STATUS_COUNT = 256 };

struct run_settings {
    char *const *command;         /* null-terminated argv; null for `split` */
    struct sm_options *resources; /* memory, cache and the like, for opening other plans */
    enum sm_view_kind view;
    enum sm_mate mate;
    const char *output; /* a directory, or null for standard output */
    const char *name;   /* the template of its parts' names, or null */
    const char *gather; /* --gather, or null */
    char *group_by;     /* --group-by, or null */
    int job_version;    /* of the job file; older if an old job is resumed */
    size_t jobs;        /* 0 for the usable cores */
    size_t retries;
    int64_t timeout_ms; /* of each attempt; 0 for none */
    bool is_ok_status[EXIT_STATUS_COUNT];
    bool halt;
    bool keep_going;
    bool tag;
    bool has_default_splits; /* no option selects the splits, so `run` may choose their number */
    bool resume;
    bool update;
    bool is_update_implied; /* by --resume in a directory that --update wrote */
    bool prune;
    bool overwrite;
    const struct part_source *sources; /* under --update, by position in the plan; else null */
    bool allow_script_change;
    bool no_replace;
    bool skip_empty;
    bool drop_partitions; /* for `cat` of an output directory, which has no plan */
    bool is_anonymous;    /* --no-sign-request, for reading an output directory */
    bool quiet;
    bool keep_progress;
    struct rlimit descriptor_limit; /* for the commands */
};
