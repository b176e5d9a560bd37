/* Options as name and value strings (struct sm_options), and the typed settings parsed from them
 * (struct sm_settings). Functions that return int return 0, or -1 with `err` filled. */
#pragma once

#include "format/common/rules.h"
#include "listing/listing.h"
#include "options/index_set.h"
#include "splitmount_format.h"

/* The most splits that a plan may have. */
constexpr int SM_MAX_SPLITS = 10'000'000;

/* What an option affects. A saved plan stores the options of all scopes but the last. */
enum sm_scope {
    SM_SCOPE_LISTING,
    SM_SCOPE_SPLITS,
    SM_SCOPE_RECORDS,
    SM_SCOPE_OVERRIDABLE, /* stored if given, but may also be given with --plan */
    SM_SCOPE_PROCESS,
};

struct sm_option_value {
    const struct sm_option *option;
    enum sm_scope scope;
    bool is_repeatable;
    char *value; /* null for a switch that is on */
};

struct sm_file;

struct sm_options {
    SM_ARRAY(struct sm_option_value) given; /* in the table's order, without those overridden */
    sm_string_list inputs;
    struct sm_hooks hooks;
    bool defers_header_errors;
    /* If not null, only a sample of very many files is opened; see dataset/representatives.h. */
    uint64_t (*classify_file)(const struct sm_file *file);
    /* A reference to the first input, if that is a pipe that is open already. */
    struct sm_pipe *pipe;
};

enum sm_balance {
    SM_BALANCE_DEFAULT = -1,
    SM_BALANCE_BYTES,
    SM_BALANCE_RECORDS,
    SM_BALANCE_ROUND_ROBIN
};

/* An array of cumulative weights, in millionths. */
typedef struct {
    uint64_t *items;
    size_t count;
    size_t capacity;
    sm_string_list names; /* one for each weight, or none */
} sm_weights;

/* 100%, in millionths of a percent. */
constexpr uint64_t SM_WHOLE_SHARE = 100'000'000;

/* The value of --sample, which is either a count or a share. `text` is null if there is none. */
struct sm_sample_size {
    uint64_t count;
    uint64_t share; /* of SM_WHOLE_SHARE */
    const char *text;
};

/* Strings point into the options that they were read from. A number is 0 if it was not given. */
struct sm_settings {
    uint64_t split_size;
    uint64_t min_split_size;
    uint64_t max_split_size;
    uint64_t bounded_split_size; /* `split_size`, within those two limits */
    uint64_t maps;
    uint64_t splits;
    uint64_t records;
    uint64_t max_bytes;
    int by;
    bool whole_files;
    bool combine;
    bool per_file;
    const char *group_by;
    const char *locations;
    const char *key;
    const char *partition_by;
    uint64_t part_size; /* the split size, if it was given as a second level */
    bool shuffle;
    uint64_t seed;
    sm_weights weights;
    struct sm_sample_size sample;

    const char *format;
    const char *plugin;
    const char *record_start;
    const char *records_at;
    struct sm_buffer delimiter;
    struct sm_buffer separator;
    struct sm_format_options parsing;
    struct sm_rules rules; /* derived from `parsing` */
    uint64_t max_line_length;
    uint64_t unit_size;
    bool null;

    struct sm_listing_rules listing;
    int subdirectories;
    bool growing;
    const char *stdin_name;

    const char *plan;
    struct sm_index_set only;
    const char *cache_dir;
    bool keep_scratch;
    bool no_sign_request;
    struct sm_tuning tuning;
};

/* Whether records are assigned to splits one by one, instead of by contiguous ranges. */
static inline bool sm_is_partitioning(const struct sm_settings *settings)
{
    return settings->key || settings->partition_by || settings->weights.count ||
           settings->by == SM_BALANCE_ROUND_ROBIN;
}

/* Whether each partition is divided further, by -s, -l or -C. */
static inline bool sm_has_two_levels(const struct sm_settings *settings)
{
    return sm_is_partitioning(settings) &&
           (settings->part_size || settings->records || settings->max_bytes);
}

static inline bool sm_is_reordering(const struct sm_settings *settings)
{
    return settings->shuffle || sm_is_partitioning(settings);
}

/* Whether splits are pieces of a sample or a reordered copy, and not of the input's files. */
static inline bool sm_is_copying(const struct sm_settings *settings)
{
    return settings->sample.text || sm_is_reordering(settings);
}

static inline bool sm_must_separate_samples(const struct sm_settings *settings)
{
    return settings->parsing.paired && !settings->combine && settings->rules.separates_samples;
}

/* Whether to split like Hadoop's NLineInputFormat, whose records are always lines. */
static inline bool sm_is_nline(const struct sm_settings *settings)
{
    return settings->rules.sizes_like_hadoop && settings->records;
}

/* Fills `settings` from the defaults, then `options`. Fails with EINVAL if options conflict. The
 * caller frees `settings` even on failure. */
SM_MUST_USE int sm_settings_read(struct sm_settings *settings, const struct sm_options *options,
                                 struct sm_error *err);
void sm_settings_free(struct sm_settings *settings);

/* Parses `value` into the member of `settings` for `option`. Fails with EINVAL if it is invalid. */
SM_MUST_USE int sm_settings_apply(struct sm_settings *settings, const struct sm_option *option,
                                  const char *value, struct sm_error *err);

/* Looks up the option `name` and fills all of `given` but its value. Returns false if unknown. */
bool sm_option_find(const char *name, struct sm_option_value *given);

/* Returns the first value given for the option `name`, or null. */
const struct sm_option_value *sm_options_find(const struct sm_options *options, const char *name);

/* Returns a copy of `options`, which may be null, with the plug-in's path made absolute. Returns
 * null on failure. */
SM_MUST_USE struct sm_options *sm_options_copy(const struct sm_options *options,
                                               struct sm_error *err);

/* Returns a copy of `options` whose splitting and selection options are replaced by `splitting`,
 * which may be null. Returns null on failure, with EINVAL if `splitting` has other options. */
SM_MUST_USE struct sm_options *sm_options_resplit(const struct sm_options *options,
                                                  const struct sm_options *splitting,
                                                  struct sm_error *err);

/* Returns a hash of the names and values of the `options` in `scope`. */
uint64_t sm_options_compute_digest(const struct sm_options *options, enum sm_scope scope);

/* Translates `definition`, the KEY=VALUE of -D, into an option `*name` and `*value`. `*value` is
 * null if the option must keep its value. Fails with EINVAL for an unknown KEY.
 * `subdirectories` is the current value of that option, or "". */
SM_MUST_USE int sm_hadoop_translate(const char *subdirectories, const char *definition,
                                    const char **name, const char **value, struct sm_error *err);
