/* Sets, copies and validates options, and resolves them into settings. */
#include "options/options.h"

#include "base/cpu_count.h"
#include "base/hash.h"
#include "source/pipe.h"

struct sm_options *sm_options_new(struct sm_error *err)
{
    return sm_new(1, sizeof(struct sm_options), err);
}

void sm_options_free(struct sm_options *options)
{
    if (!options)
        return;
    for (size_t i = 0; i < options->given.count; i++)
        free(options->given.items[i].value);
    free(options->given.items);
    sm_string_list_free(&options->inputs);
    sm_pipe_release(options->pipe);
    free(options);
}

/* Inserts `given` in table order. Takes ownership of `given.value`. */
static int insert_option(struct sm_options *options, struct sm_option_value given,
                         struct sm_error *err)
{
    size_t at = 0;

    while (at < options->given.count && options->given.items[at].option <= given.option)
        at++;
    if (at && options->given.items[at - 1].option == given.option && !given.is_repeatable) {
        free(options->given.items[at - 1].value);
        options->given.items[at - 1] = given;
        return 0;
    }
    if (SM_PUSH(options->given, err, given) < 0) {
        free(given.value);
        return -1;
    }
    memmove(options->given.items + at + 1, options->given.items + at,
            (options->given.count - 1 - at) * sizeof given);
    options->given.items[at] = given;
    return 0;
}

static int apply_definition(struct sm_options *options, const char *definition,
                            struct sm_error *err)
{
    const struct sm_option_value *current = sm_options_find(options, "subdirectories");
    const char *name = nullptr;
    const char *value = nullptr;

    if (sm_hadoop_translate(current ? current->value : "", definition, &name, &value, err) < 0)
        return -1;
    if (value && sm_options_set(options, name, value, err) < 0)
        return sm_fail(err, err->code, "-D %s: %s", SM_ESCAPED(definition), err->message);
    return 0;
}

int sm_options_set(struct sm_options *options, const char *name, const char *value,
                   struct sm_error *err)
{
    struct sm_settings scratch = {};
    struct sm_option_value given;

    if (!sm_option_find(name, &given))
        return sm_fail(err, EINVAL, "there is no option --%s", SM_ESCAPED(name));
    if (!given.option->argument != !value)
        return sm_fail(err, EINVAL, "--%s %s", name, value ? "takes no value" : "needs a value");
    if (value && strcmp(name, "define") == 0)
        return apply_definition(options, value, err);

    int result = sm_settings_apply(&scratch, given.option, value, err);
    sm_settings_free(&scratch);
    if (result < 0 || (value && !(given.value = sm_copy_string(value, err))))
        return -1;
    return insert_option(options, given, err);
}

int sm_options_add_input(struct sm_options *options, const char *input, struct sm_error *err)
{
    return sm_string_list_add(&options->inputs, input, err);
}

bool sm_input_is_pipe(const char *input)
{
    return sm_is_pipe(input);
}

void sm_options_set_hooks(struct sm_options *options, const struct sm_hooks *hooks)
{
    options->hooks = *hooks;
}

static int copy_option(struct sm_options *copy, const struct sm_option_value *given,
                       struct sm_error *err)
{
    /* A saved plan may be opened from another working directory. */
    bool is_plugin = strcmp(given->option->name, "plugin") == 0;
    SM_AUTO_FREE char *real_path = is_plugin ? realpath(given->value, nullptr) : nullptr;

    if (is_plugin && !real_path)
        return sm_fail_errno(err, given->value, "load the plug-in");
    return sm_options_set(copy, given->option->name, is_plugin ? real_path : given->value, err);
}

static bool is_splitting(const struct sm_option_value *given)
{
    return strcmp(given->option->group, SM_GROUP_SPLITTING) == 0;
}

/* Whether sm_options_resplit drops `given`, which is one of `options`. */
static bool is_replaced(const struct sm_options *options, const struct sm_option_value *given)
{
    const char *name = given->option->name;

    /* The sample stays, so its seed does. */
    if (strcmp(name, "seed") == 0)
        return !sm_options_find(options, "sample");
    return is_splitting(given) || strcmp(name, "only") == 0 || strcmp(name, "maps") == 0 ||
           strcmp(name, "locations") == 0;
}

static struct sm_options *copy_options(const struct sm_options *options, bool is_resplit,
                                       struct sm_error *err)
{
    struct sm_options *copy = sm_options_new(err);
    int result = 0;

    if (!copy || !options)
        return copy;
    copy->hooks = options->hooks;
    copy->defers_header_errors = options->defers_header_errors;
    copy->classify_file = options->classify_file;
    copy->pipe = sm_pipe_hold(options->pipe);
    for (size_t i = 0; result == 0 && i < options->inputs.count; i++)
        result = sm_options_add_input(copy, options->inputs.items[i], err);
    for (size_t i = 0; result == 0 && i < options->given.count; i++)
        if (!is_resplit || !is_replaced(options, &options->given.items[i]))
            result = copy_option(copy, &options->given.items[i], err);
    if (result == 0)
        return copy;
    sm_options_free(copy);
    return nullptr;
}

struct sm_options *sm_options_copy(const struct sm_options *options, struct sm_error *err)
{
    return copy_options(options, false, err);
}

struct sm_options *sm_options_resplit(const struct sm_options *options,
                                      const struct sm_options *splitting, struct sm_error *err)
{
    struct sm_options *copy = copy_options(options, true, err);

    for (size_t i = 0; copy && splitting && i < splitting->given.count; i++) {
        const struct sm_option_value *given = &splitting->given.items[i];
        if (is_splitting(given)
                ? copy_option(copy, given, err)
                : sm_fail(err, EINVAL, "--%s is not a way to split", given->option->name)) {
            sm_options_free(copy);
            return nullptr;
        }
    }
    return copy;
}

uint64_t sm_options_compute_digest(const struct sm_options *options, enum sm_scope scope)
{
    uint64_t digest = 0;

    for (size_t i = 0; i < options->given.count; i++) {
        const struct sm_option_value *given = &options->given.items[i];

        if (given->scope == scope)
            digest = sm_hash_string(sm_hash_string(digest, given->option->name), given->value);
    }
    return digest;
}

static int check_reordering(const struct sm_settings *settings, bool has_seed, struct sm_error *err)
{
    if (has_seed && !settings->shuffle && !settings->weights.count && !settings->sample.text)
        return sm_fail(err, EINVAL, "--seed needs --shuffle or --weights, or --sample");
    if (settings->partition_by && (settings->key || settings->weights.count || settings->splits))
        return sm_fail(err, EINVAL, "--partition-by and %s are two ways to split; give one%s",
                       settings->key      ? "--key"
                       : settings->splits ? "-n"
                                          : "--weights",
                       settings->splits ? ", and bound each file with -s, -l or -C" : "");
    if (settings->key && settings->by != SM_BALANCE_DEFAULT)
        return sm_fail(err, EINVAL, "--key and --by are two ways to split; give one");
    if (sm_is_reordering(settings) && (settings->per_file || settings->whole_files))
        return sm_fail(
            err, EINVAL,
            "%s cannot go with --key, --partition-by, --by turns, --weights or --shuffle, "
            "which mix all the files' records",
            settings->per_file ? "--per-file" : "--whole-files");
    return 0;
}

static bool has_split_size(const struct sm_settings *settings)
{
    return settings->split_size || settings->min_split_size || settings->max_split_size;
}

/* Whether a first level assigns records, so that -s, -l and -C are a second level. */
static bool has_first_level(const struct sm_settings *settings)
{
    return settings->key || settings->partition_by || settings->weights.count;
}

static int check_mode(const struct sm_settings *settings, struct sm_error *err)
{
    bool by_size = has_split_size(settings) || settings->maps;
    const char *modes[7];
    size_t count = 0;

    if (settings->splits)
        modes[count++] = "-n";
    if (settings->weights.count)
        modes[count++] = "--weights";
    if (settings->key && !count)
        modes[count++] = "--key";
    if (settings->partition_by && !count)
        modes[count++] = "--partition-by";
    if (count == 1 && has_first_level(settings) && !settings->maps)
        count = 0;
    if (settings->records)
        modes[count++] = "-l";
    if (settings->max_bytes)
        modes[count++] = "-C";
    /* NLineInputFormat ignores split sizes; with --whole-files they apply to --combine. */
    if (count && by_size && !settings->rules.sizes_like_hadoop)
        modes[count++] = "a split size";
    if (settings->whole_files)
        modes[count++] = "--whole-files";
    if (count > 1)
        return sm_fail(err, EINVAL, "%s and %s are two ways to split; give one", modes[0],
                       modes[1]);
    if (settings->by != SM_BALANCE_DEFAULT && !settings->splits)
        return sm_fail(err, EINVAL, "--by needs -n");
    if (settings->per_file && !settings->splits)
        return sm_fail(err, EINVAL, "--per-file needs -n");
    if (settings->per_file && settings->combine)
        return sm_fail(err, EINVAL, "--per-file and --combine exclude each other");
    if (settings->parsing.paired && settings->max_line_length)
        return sm_fail(err, EINVAL,
                       "--max-line-length cannot go with --paired: it would skip a read and keep "
                       "its mate");
    return 0;
}

/* Sets the members that depend on other options. */
static void derive_settings(struct sm_settings *settings)
{
    uint64_t max_size = settings->max_split_size ? settings->max_split_size : UINT64_MAX;
    bool has_part_size =
        has_first_level(settings) && has_split_size(settings) && !settings->rules.sizes_like_hadoop;

    if (!settings->split_size)
        settings->split_size = settings->rules.sizes_like_hadoop ? 32 * SM_MIB : 64 * SM_MIB;
    settings->bounded_split_size =
        MAX(settings->min_split_size, MIN(max_size, settings->split_size));
    settings->part_size = has_part_size ? settings->bounded_split_size : 0;
    if (!sm_is_nline(settings))
        settings->parsing.delimiter = sm_buffer_get_bytes(&settings->delimiter);
    settings->parsing.records_at = sm_bytes_of(settings->records_at ? settings->records_at : "");
    settings->parsing.separator = sm_buffer_get_bytes(&settings->separator);
}

int sm_settings_read(struct sm_settings *settings, const struct sm_options *options,
                     struct sm_error *err)
{
    *settings = (struct sm_settings){
        .by = SM_BALANCE_DEFAULT,
        .subdirectories = -1,
        .unit_size = 256 * SM_KIB,
        .parsing = {.quote = '"',
                    .escape = SM_NO_BYTE,
                    .header_records = SM_AUTO,
                    .max_record_size = 256 * SM_MIB,
                    .rules = SM_RULES},
        .tuning = {.memory = 256 * SM_MIB,
                   .threads = sm_get_usable_cpu_count(),
                   .page_size = 256 * SM_KIB,
                   .checkpoint_size = 2 * SM_MIB,
                   .cache_size = 16 * SM_GIB},
    };
    for (size_t i = 0; i < options->given.count; i++) {
        const struct sm_option_value *given = &options->given.items[i];
        if (sm_settings_apply(settings, given->option, given->value, err) < 0)
            return -1;
    }
    settings->parsing.has_quote = sm_options_find(options, "quote");
    settings->parsing.has_escape = sm_options_find(options, "escape");
    settings->rules = sm_get_rules(&settings->parsing);
    if (check_mode(settings, err) < 0 ||
        check_reordering(settings, sm_options_find(options, "seed"), err) < 0)
        return -1;
    derive_settings(settings);
    return 0;
}

bool sm_options_reorder(const struct sm_options *options)
{
    SM_CLEANUP(sm_settings_free) struct sm_settings settings = {};
    struct sm_error err;

    return sm_settings_read(&settings, options, &err) < 0 ? err.code != EINVAL
                                                          : sm_is_reordering(&settings);
}

void sm_settings_free(struct sm_settings *settings)
{
    sm_buffer_free(&settings->delimiter);
    sm_buffer_free(&settings->separator);
    sm_string_list_free(&settings->listing.include);
    sm_string_list_free(&settings->listing.exclude);
    sm_index_set_free(&settings->only);
    free(settings->weights.items);
    sm_string_list_free(&settings->weights.names);
    *settings = (struct sm_settings){};
}
