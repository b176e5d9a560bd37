#include "run/command.h"

#include "common/file_util.h"
#include "common/message.h"
#include "common/placeholder.h"
#include "run/write_split.h"

#include <stdio.h>
#include <unistd.h>

/* The variables that describe a split. They are never inherited, even if it has no value for one.
 */
static const char *const split_variables[] = {
    "SPLITMOUNT_INDEX=",         "SPLITMOUNT_COUNT=",          "SPLITMOUNT_NAME=",
    "SPLITMOUNT_KEY=",           "SPLITMOUNT_PARTITION=",      "SPLITMOUNT_SLOT=",
    "mapreduce_map_input_file=", "mapreduce_map_input_start=", "mapreduce_map_input_length="};

static int fail_missing_program(const char *name, struct sm_error *err)
{
    if (strchr(name, '/') && access(name, F_OK) == 0)
        return sm_fail(err, EACCES, "%s: is not an executable file", SM_ESCAPED(name));
    return sm_fail(err, ENOENT, "%s: command not found%s", SM_ESCAPED(name),
                   strpbrk(name, " |") ? "; for a shell, use: -- sh -c 'COMMAND'" : "");
}

void report_unread_mates(const struct run_settings *settings, struct sm_plan *plan)
{
    struct sm_plan_info info = get_plan_info(plan);
    bool is_interleaved = settings->mate == SM_ALL && settings->view != SM_VIEW_INFO;

    for (size_t number = 0; is_interleaved && !settings->quiet && number < info.mate_count;
         number++)
        if (info.mates[number] > SM_R2)
            print_message("only R1 and R2 are interleaved, so %s is left out; --mate reads it",
                          sm_mate_name(info.mates[number]));
}

static int check_mates(const struct command_template *command, struct sm_error *err)
{
    const struct run_settings *settings = command->settings;
    struct sm_plan_info info = get_plan_info(command->plan);
    unsigned missing = command->used;

    for (size_t number = 0; number < info.mate_count; number++)
        missing &= ~PLACEHOLDER_BIT(info.mates[number]);
    if (info.mate_count == 1 && missing & (PLACEHOLDER_BIT(SM_R1) | PLACEHOLDER_BIT(SM_R2)))
        return sm_fail(err, EINVAL, "{R1} and {R2} need --paired");
    for (enum sm_mate mate = SM_R1; sm_mate_name(mate); mate++)
        if (missing & PLACEHOLDER_BIT(mate))
            return sm_fail(err, EINVAL, "{%s}: the input has no files of that mate",
                           sm_mate_name(mate));
    if (missing & PLACEHOLDER_BIT(SPLIT_FILE) && settings->mate == SM_ALL &&
        settings->view != SM_VIEW_INFO)
        return sm_fail(err, EINVAL, "a paired split is two files: use {R1} and {R2}, or --mate");
    return 0;
}

/* A bare {} is certainly the path, so a {} in the text of an inline program is probably literal. */
static int check_literal_braces(const struct command_template *command, struct sm_error *err)
{
    const char *program_text = nullptr;
    bool has_bare_placeholder = false;

    if (!(command->used & PLACEHOLDER_BIT(SPLIT_FILE)) || command->settings->job_version < 3)
        return 0;
    for (char *const *argument = command->settings->command + 1; *argument; argument++)
        if (strcmp(*argument, "{}") == 0)
            has_bare_placeholder = true;
        else if (find_placeholders(*argument, PLACEHOLDER_BIT(SPLIT_FILE)) &&
                 strpbrk(*argument, " \t\n\"'"))
            program_text = *argument;
    if (!has_bare_placeholder || !program_text)
        return 0;
    return sm_fail(err, EINVAL,
                   "{} is both an ARG and part of '%s', where the split's path would replace it "
                   "too; move that text to a script file, or give --no-replace, drop the {} ARG "
                   "and read standard input",
                   SM_ESCAPED(program_text));
}

static int inspect_argument_files(struct command_template *command, struct sm_error *err)
{
    char *const *words = command->settings->command;
    struct sm_plan_info info = get_plan_info(command->plan);

    if (list_argument_paths(words, &command->argument_paths, err) < 0)
        return -1;
    if (info.split_total > 1 && !command->needs_paths && !has_shard_argument(words))
        command->input_path = find_input_path(&command->argument_paths, command->plan);
    if (info.split_count < 2 && !sm_plan_is_streamed(command->plan))
        return 0;
    command->monitor = overwrite_monitor_open(words, &command->argument_paths, err);
    return command->monitor ? 0 : -1;
}

/* Standard output has no directories, so a partition's columns survive only if the command is given
 * them: in the path of {}, or through a variable that an ARG names. */
static int check_partitions(const struct command_template *command, struct sm_error *err)
{
    const struct run_settings *settings = command->settings;

    if (settings->output || settings->view == SM_VIEW_INFO ||
        (command->used & PLACEHOLDER_BIT(SPLIT_FILE) && settings->view == SM_VIEW_DATA))
        return 0;
    for (char *const *argument = settings->command + 1; *argument; argument++)
        if (strstr(*argument, "SPLITMOUNT_PARTITION") ||
            strstr(*argument, "mapreduce_map_input_file"))
            return 0;
    return sm_plan_check_one_partition(
        command->plan, "standard output",
        "give --output DIR, or pass the command {} or $SPLITMOUNT_PARTITION in an ARG", err);
}

int command_prepare(struct command_template *command, const struct run_settings *settings,
                    struct sm_plan *plan, struct sm_error *err)
{
    unsigned used = get_used_placeholders(settings, plan);

    *command = (struct command_template){
        .settings = settings, .plan = plan, .used = used, .needs_paths = used & MOUNT_PLACEHOLDERS};
    if (check_mates(command, err) < 0 || check_partitions(command, err) < 0 ||
        check_placeholder_values(used, plan, err) < 0 || check_literal_braces(command, err) < 0 ||
        inspect_argument_files(command, err) < 0)
        return -1;
    if (used & PLACEHOLDER_BIT(OUTPUT_PREFIX) && !settings->output)
        return sm_fail(err, EINVAL, "{#out} needs --output DIR");
    if (!command->needs_paths)
        report_unread_mates(settings, plan);
    return find_program(settings->command[0], command->program)
               ? 0
               : fail_missing_program(settings->command[0], err);
}

void command_free(struct command_template *command)
{
    free(command->monitor);
    sm_string_list_free(&command->argument_paths);
}

static char *get_mount_path(const struct command_template *command, size_t position,
                            enum sm_mate mate)
{
    enum sm_view_kind view = command->settings->view;
    const char *mate_name = sm_mate_name(view == SM_VIEW_INFO ? SM_ALL : mate);

    if (view == SM_VIEW_DATA)
        return private_mount_get_part_path(command->mount, position, mate);
    SM_AUTO_FREE char *directory = private_mount_get_directory(command->mount, position);

    return directory ? format_string("%s/%s%s%s", directory, mate_name, *mate_name ? "/" : "",
                                     sm_view_name(view))
                     : nullptr;
}

/* Returns a bit for the view that `path`, the text after a {dir}, names; or all bits if it may
 * refer to any. */
static unsigned get_named_views(const char *path)
{
    size_t size = strcspn(path, " \t\n;|&<>)\"'");
    const char *slash = memrchr(path, '/', size);

    for (enum sm_view_kind kind = 0; slash && sm_view_name(kind); kind++)
        if (sm_bytes_equal((struct sm_bytes){slash + 1, (size_t)(path + size - slash - 1)},
                           sm_bytes_of(sm_view_name(kind))))
            return 1U << kind;
    return ~0U;
}

/* Each view is a copy of the split, so only those that the ARGs can refer to are written. */
static unsigned get_directory_views(char *const *command)
{
    unsigned view_mask = 0;

    for (char *const *argument = command + 1; *argument; argument++)
        for (const char *match = *argument; (match = strstr(match, "{dir}")); match++)
            view_mask |= get_named_views(match);
    return view_mask;
}

/* Stores the value of the path placeholder or {#slot} in `*value`, which the caller frees. */
static int get_value(const struct command_template *command, const struct attempt *attempt,
                     struct split_files *files, enum placeholder placeholder, char **value,
                     struct sm_error *err)
{
    const struct run_settings *settings = command->settings;
    bool is_directory = placeholder == SPLIT_DIRECTORY;
    enum sm_mate mate = placeholder == SPLIT_FILE ? settings->mate : (enum sm_mate)placeholder;

    if (placeholder == WORKER_SLOT) {
        *value = format_string("%zu", attempt->worker);
    } else if (placeholder == OUTPUT_PREFIX) {
        *value = make_staged_path(settings, attempt->split, SM_ALL, attempt->staging_directory);
    } else if (command->mount) {
        *value = is_directory
                     ? private_mount_get_directory(command->mount, attempt->split->position)
                     : get_mount_path(command, attempt->split->position, mate);
    } else {
        const char *path =
            is_directory
                ? split_files_write_directory(files, get_directory_views(settings->command), err)
                : split_files_write_part(files, mate, err);

        if (!path)
            return -1;
        *value = strdup(path);
    }
    return *value ? 0 : sm_fail_memory(err);
}

static int expand_arguments(const struct command_template *command, const struct attempt *attempt,
                            struct split_files *files, struct sm_buffer *out, struct sm_error *err)
{
    char *const *words = command->settings->command;
    struct expansion expansion = {.split = attempt->split};
    unsigned supplied = command->used & (MOUNT_PLACEHOLDERS | PLACEHOLDER_BIT(OUTPUT_PREFIX) |
                                         PLACEHOLDER_BIT(WORKER_SLOT));
    int result = 0;

    for (enum placeholder each = 0; result == 0 && each < PLACEHOLDER_COUNT; each++)
        if (supplied & PLACEHOLDER_BIT(each))
            result = get_value(command, attempt, files, each, &expansion.paths[each], err);
    for (size_t number = 0; result == 0 && words[number]; number++) {
        expansion.known = number ? command->used : 0;
        expand_placeholders(&expansion, words[number], out);
        sm_buffer_add(out, "", 1);
    }
    for (enum placeholder each = 0; each < PLACEHOLDER_COUNT; each++)
        free(expansion.paths[each]);
    return result;
}

/* Appends a formatted string and its NUL terminator to `out`. */
#define ADD_STRING(out, format, ...) sm_buffer_printf(out, format "%c", __VA_ARGS__, '\0')

/* Adds the variables that Hadoop Streaming sets for a mapper. A reordered split has no input range,
 * so it reports its whole file, or nothing if there are several. */
static void add_input_variables(enum sm_mate mate, const struct split *split, struct sm_buffer *out)
{
    struct sm_plan_info plan = get_plan_info(split->plan);
    struct sm_piece_info piece = get_piece_info(split, 0);

    if (plan.is_reordered && plan.file_count > plan.mate_count)
        return;
    for (size_t number = 1; mate != SM_ALL && piece.mate != mate; number++)
        piece = get_piece_info(split, number);
    struct sm_file_info file = get_file_info(split->plan, piece.file);

    ADD_STRING(out, "mapreduce_map_input_file=%s", file.path);
    ADD_STRING(out, "mapreduce_map_input_start=%" PRIu64, plan.is_reordered ? 0 : piece.start);
    ADD_STRING(out, "mapreduce_map_input_length=%" PRIu64,
               plan.is_reordered ? file.stored_size : piece.length);
}

static void add_split_variables(const struct command_template *command, const struct split *split,
                                struct sm_buffer *out)
{
    const char *partition = sm_split_get_directory(split->plan, split->position);

    if (*partition)
        ADD_STRING(out, "SPLITMOUNT_PARTITION=%s", partition);
    ADD_STRING(out, "SPLITMOUNT_INDEX=%zu", split->index);
    if (!sm_plan_is_streamed(command->plan))
        ADD_STRING(out, "SPLITMOUNT_COUNT=%zu", get_plan_info(command->plan).split_total);
    add_input_variables(command->settings->mate, split, out);
    if (split->info.name)
        ADD_STRING(out, "SPLITMOUNT_NAME=%s", split->info.name);
    if (split->info.key.data)
        ADD_STRING(out, "SPLITMOUNT_KEY=%.*s", (int)split->info.key.size, split->info.key.data);
}

static bool is_split_variable(const char *variable)
{
    for (size_t index = 0; index < SM_COUNT(split_variables); index++)
        if (starts_with(variable, split_variables[index]))
            return true;
    return false;
}

static size_t count_strings(char *const *words)
{
    size_t count = 0;

    while (words[count])
        count++;
    return count;
}

int command_expand(const struct command_template *command, const struct attempt *attempt,
                   struct split_files *files, struct invocation *invocation, struct sm_error *err)
{
    const struct split *split = attempt->split;

    if (split->info.key.size && memchr(split->info.key.data, 0, split->info.key.size))
        return sm_fail(err, EBADMSG,
                       "the key of split %zu has a NUL byte, which no command can be given; add "
                       "-n, and use {#} in place of any {#key}",
                       split->index);
    struct sm_buffer *strings = &invocation->strings;
    size_t argument_count = count_strings(command->settings->command);
    size_t capacity = argument_count + SM_COUNT(split_variables) + count_strings(environ) + 2;
    char **next = invocation->arguments = (char **)calloc(capacity, sizeof(char *));

    if (!next)
        return sm_fail_memory(err);
    if (expand_arguments(command, attempt, files, strings, err) < 0)
        return -1;
    ADD_STRING(strings, "SPLITMOUNT_SLOT=%zu", attempt->worker);
    add_split_variables(command, split, strings);
    invocation->program = command->program;
    invocation->environment = next + argument_count + 1;
    for (size_t offset = 0; !strings->failed && offset < strings->size;
         offset += strlen(strings->data + offset) + 1) {
        *next++ = strings->data + offset;
        if (next + 1 == invocation->environment)
            next++; /* the null that ends the arguments */
    }
    for (char **variable = environ; *variable; variable++)
        if (!is_split_variable(*variable))
            *next++ = *variable;
    return sm_buffer_check(strings, err);
}

void invocation_free(struct invocation *invocation)
{
    sm_buffer_free(&invocation->strings);
    free((void *)invocation->arguments);
}
