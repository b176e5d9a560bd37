#include "cli/arguments.h"

#include "base/url.h"
#include "cli/option_values.h"
#include "cli/suggest.h"
#include "output/output_reader.h"

#include <fnmatch.h>
#include <getopt.h>
#include <stdio.h>
#include <unistd.h>

/* What getopt_long returns for an operand, and for a long option, to which its number is added. */
enum { OPERAND = 1, FIRST_LONG_OPTION = 256 };

struct parser {
    struct arguments *args;
    int argc;
    char **argv;
    const char **operands;
    size_t operand_count;
    bool has_options; /* a library option was given */
};

/* Fills the zeroed tables for getopt_long, which have space for every option. */
static void fill_getopt_tables(struct option *long_options, char *short_options)
{
    /* "-" returns operands in order, and ":" suppresses getopt's own error messages. */
    char *letter = stpcpy(short_options, "-:");

    for (size_t option = 0; get_option(option); option++) {
        const struct sm_option *row = get_option(option);

        long_options[option] =
            (struct option){row->name, row->argument ? required_argument : no_argument, nullptr,
                            FIRST_LONG_OPTION + (int)option};
        if (row->letter)
            *letter++ = row->letter;
        if (row->letter && row->argument)
            *letter++ = ':';
    }
}

/* Returns get_option_count() if getopt_long's `code` stands for no option. */
static size_t find_option_by_code(int code)
{
    size_t option = 0;

    if (code >= FIRST_LONG_OPTION)
        return (size_t)(code - FIRST_LONG_OPTION);
    while (get_option(option) && (code == 0 || get_option(option)->letter != code))
        option++;
    return option;
}

static void add_operand(struct parser *parser, const char *word)
{
    struct arguments *args = parser->args;

    if (!args->has_command_name && parser->operand_count == 0 &&
        find_command(word) != COMMAND_COUNT) {
        args->command = find_command(word);
        args->has_command_name = true;
    } else {
        parser->operands[parser->operand_count++] = word;
    }
}

static int fail_unknown_argument(const struct parser *parser, struct sm_error *err)
{
    char name[64] = {(char)optopt};

    if (optopt == 0)
        (void)sscanf(parser->argv[optind - 1], "--%63[^=]", name);
    return fail_unknown_option(optopt == 0 ? "--" : "-", name, err);
}

static int parse_option(struct parser *parser, int code, struct sm_error *err)
{
    bool lacks_value = code == ':';
    bool is_refused = code == '?';
    size_t option = find_option_by_code(lacks_value || is_refused ? optopt : code);

    if (!get_option(option))
        return fail_unknown_argument(parser, err);
    parser->has_options |= option >= OWN_OPTION_COUNT;
    /* getopt rejects a known option only for a missing or unexpected value; set_option reports
     * both. */
    if (lacks_value || is_refused)
        return set_option(parser->args, option, lacks_value ? nullptr : "", err);
    return set_option(parser->args, option, get_option(option)->argument ? optarg : nullptr, err);
}

static bool has_double_dash(const struct parser *parser)
{
    for (int word = 1; word < parser->argc; word++)
        if (strcmp(parser->argv[word], "--") == 0)
            return true;
    return false;
}

static int fail_without_command(struct sm_error *err)
{
    return sm_fail(err, EINVAL,
                   "run needs a command after '--', as in: splitmount run logs/ -- wc -l");
}

static int parse_argv(struct parser *parser, struct sm_error *err)
{
    struct arguments *args = parser->args;
    SM_AUTO_FREE struct option *long_options =
        sm_new(get_option_count() + 1, sizeof *long_options, err);
    SM_AUTO_FREE char *short_options = sm_new(get_option_count() + 2, 2, err);

    if (!long_options || !short_options)
        return -1;
    fill_getopt_tables(long_options, short_options);
    optind = 0; /* resets getopt, for a process that parses several command lines */
    for (int code; (code = getopt_long(parser->argc, parser->argv, short_options, long_options,
                                       nullptr)) != -1;) {
        if (code == OPERAND)
            add_operand(parser, optarg);
        else if (parse_option(parser, code, err) < 0)
            /* With no "--", the option was probably meant for the command. */
            return args->command == RUN && parser->operand_count > 1 && !has_double_dash(parser)
                       ? fail_without_command(err)
                       : -1;
    }
    if (args->command == RUN)
        args->run.command = parser->argv + optind;
    else
        while (optind < parser->argc)
            parser->operands[parser->operand_count++] = parser->argv[optind++];
    return 0;
}

/* `mount` may be left out, so a mistyped command looks like an input that does not exist. A word
 * that is not close to a command is taken for one if it has only letters and digits, like `head`.
 */
static int check_command(const struct parser *parser, struct sm_error *err)
{
    const char *first = parser->operands[0];

    if (parser->args->has_command_name || !first || strcmp(first, "-") == 0 ||
        access(first, F_OK) == 0 || errno != ENOENT)
        return 0;
    const char *suggestion = strcmp(first, "help") == 0 ? "--help" : suggest_command(first);

    if (suggestion)
        return sm_fail(err, EINVAL, "'%s' is neither a command nor a file; did you mean '%s'?",
                       SM_ESCAPED(first), suggestion);
    if (parser->args->plan_path || strcmp(first, "none") == 0 ||
        fnmatch("+([[:alnum:]])", first, FNM_EXTMATCH) != 0)
        return 0;
    return sm_fail(err, EINVAL,
                   "'%s' is neither a command nor a file; see 'splitmount --help', or to run a "
                   "program on each split: splitmount run INPUT -- %s",
                   first, first);
}

static int check_options_apply(const struct parser *parser, struct sm_error *err)
{
    const struct arguments *args = parser->args;

    for (size_t option = 0; option < OWN_OPTION_COUNT; option++) {
        if (!args->values[option] || is_option_applicable(option, args->command))
            continue;
        enum command other = 0;

        while (!is_option_applicable(option, other))
            other++;
        return sm_fail(err, EINVAL, "--%s is not an option of '%s'; it goes with '%s'",
                       get_option(option)->name, command_rows[args->command].name,
                       command_rows[other].name);
    }
    if (args->command == UNMOUNT && parser->has_options)
        return sm_fail(err, EINVAL, "'unmount' takes only a mountpoint");
    if (args->command != UNMOUNT && args->inapplicable_options[args->command])
        return sm_fail(err, EINVAL, "--%s is not an option of '%s'; it goes with 'plan'",
                       args->inapplicable_options[args->command], command_rows[args->command].name);
    return 0;
}

static int fail_usage(const struct arguments *args, const char *error, struct sm_error *err)
{
    const struct command_row *row = &command_rows[args->command];

    return sm_fail(err, EINVAL, "%s\nusage: splitmount %s [OPTION]... %s\nSee 'splitmount --help'.",
                   error, row->name, row->operands);
}

/* mount(8) requires a source operand, even though -o plan=FILE makes it redundant. */
static bool is_dummy_source(const struct arguments *args, const char *source)
{
    return args->command == MOUNT &&
           (strcmp(source, "none") == 0 || strcmp(source, args->plan_path) == 0);
}

/* These options need an input that can be read again. */
static int check_pipe_options(const struct arguments *args, const char *input, struct sm_error *err)
{
    const char *option = args->values[OPTION_UPDATE]   ? "--update"
                         : args->values[OPTION_RESUME] ? "--resume"
                         : args->values[OPTION_SAVE]   ? "--save"
                                                       : nullptr;

    if (!option || !sm_input_is_pipe(input))
        return 0;
    return sm_fail(
        err, EINVAL,
        "%s: %s needs an input that can be read again, and a pipe cannot; write it to a file first",
        SM_ESCAPED(input), option);
}

/* Rejects an unsupported scheme explicitly, since ENOENT would not explain it. Only the scheme is
 * shown, as the rest may hold a secret. */
static int check_input_type(const char *input, struct sm_error *err)
{
    const char *separator = strstr(input, "://");

    if (!separator || sm_url_get_scheme(input) != SM_URL_NONE || access(input, F_OK) == 0)
        return 0;
    return sm_fail(err, EINVAL,
                   "%.*s://: an input is a path, or a URL that starts with s3://, http:// or "
                   "https://; mount other storage, or copy the files",
                   (int)(separator - input), input);
}

static int add_inputs(struct arguments *args, const char **inputs, size_t count,
                      struct sm_error *err)
{
    if (args->plan_path) {
        args->source = args->plan_path;
        if (count > 1 || (count == 1 && !is_dummy_source(args, inputs[0])))
            return sm_fail(err, EINVAL,
                           "--plan takes the place of INPUT, so '%s' cannot be given too",
                           SM_ESCAPED(SM_REDACTED(inputs[0])));
        return 0;
    }
    if (count == 0)
        return fail_usage(args,
                          args->mountpoint         ? "both an input and a mountpoint are needed"
                          : args->command == SPLIT ? "both an input and a directory are needed"
                                                   : "no input was given",
                          err);
    args->source = inputs[0];
    args->has_plan_options |= count > 1;
    for (size_t input = 0; input < count; input++)
        if (check_input_type(inputs[input], err) < 0 ||
            check_pipe_options(args, inputs[input], err) < 0 ||
            check_input_complete(inputs[input], get_input_mode(&args->run), err) < 0 ||
            sm_options_add_input(args->options, inputs[input], err) < 0)
            return -1;
    return 0;
}

static int parse_operands(const struct parser *parser, struct sm_error *err)
{
    struct arguments *args = parser->args;
    size_t count = parser->operand_count;

    if (args->command == RUN && !args->run.command[0])
        return fail_without_command(err);
    if (args->command == MOUNT || args->command == UNMOUNT) {
        if (count == 0)
            return fail_usage(args, "no mountpoint was given", err);
        args->mountpoint = parser->operands[--count];
    }
    if (args->command == SPLIT) {
        if (count == 0)
            return fail_usage(args, "no directory was given", err);
        args->run.output = parser->operands[--count];
    }
    if (args->command == CACHE && count > 0)
        return fail_usage(
            args, "'cache' takes no operand; name a directory with --cache-dir or --scratch", err);
    if (args->command == UNMOUNT && count > 0)
        return fail_usage(args, "only one mountpoint can be given", err);
    if (args->command == CACHE || args->command == UNMOUNT)
        return 0;
    return add_inputs(args, parser->operands, count, err);
}

int arguments_parse(struct arguments *args, int argc, char **argv, struct sm_error *err)
{
    SM_AUTO_FREE const char **operands =
        (const char **)sm_new((size_t)argc + 1, sizeof *operands, err);
    struct parser parser = {.args = args, .argc = argc, .argv = argv, .operands = operands};

    args->options = sm_options_new(err);
    args->run.resources = sm_options_new(err);
    if (!operands || !args->options || !args->run.resources)
        return -1;
    if (parse_argv(&parser, err) < 0) {
        /* The invalid option may be meant for a mistyped command, which is then the error. */
        (void)check_command(&parser, err);
        return -1;
    }
    if (args->values[OPTION_HELP] || args->values[OPTION_VERSION] || args->values[OPTION_GENERATE])
        return 0;
    if (check_command(&parser, err) < 0 || check_options_apply(&parser, err) < 0 ||
        parse_operands(&parser, err) < 0)
        return -1;
    return read_run_settings(args, err);
}

void arguments_free(struct arguments *args)
{
    for (size_t option = 0; option < OWN_OPTION_COUNT; option++)
        free(args->values[option]);
    free(args->plan_path);
    free(args->run.group_by);
    sm_options_free(args->options);
    sm_options_free(args->run.resources);
}
