#include "cli/option_table.h"

#include <string.h>

const struct command_row command_rows[COMMAND_COUNT] = {
    [MOUNT] = {"mount", "INPUT... MOUNTPOINT", "show each split as files (the default command)"},
    [UNMOUNT] = {"unmount", "MOUNTPOINT", "remove a mount, live or dead"},
    [INFO] = {"info", "INPUT...", "show formats, columns, counts and the first records"},
    [PLAN] = {"plan", "INPUT...", "list the splits"},
    [CAT] = {"cat", "INPUT...", "write the splits to standard output"},
    [RUN] = {"run", "INPUT... -- COMMAND [ARG]...", "run a command on each split, in parallel"},
    [SPLIT] = {"split", "INPUT... DIR", "write the splits as real files"},
    [INDEX] = {"index", "INPUT...", "read and check everything, save the index, print counts"},
    [CACHE] = {"cache", "", "list the saved indexes and the kept scratch copies"},
};

#define COMMAND_BIT(command) (1U << (command))
#define FOR_ALL (COMMAND_BIT(COMMAND_COUNT) - 1)
#define FOR_READERS (COMMAND_BIT(CAT) | COMMAND_BIT(RUN) | COMMAND_BIT(SPLIT))

static const struct {
    unsigned commands;
    struct sm_option row;
} own_options[OWN_OPTION_COUNT] = {
    [OPTION_FOREGROUND] = {COMMAND_BIT(MOUNT),
                           {"foreground", 'f', nullptr, nullptr, "Mounting",
                            "stay in the foreground, and log to standard error"}},
    [OPTION_ALLOW_OTHER] = {COMMAND_BIT(MOUNT),
                            {"allow-other", 0, nullptr, nullptr, "Mounting",
                             "let other users read what they could read in the input"}},
    [OPTION_LOG] = {COMMAND_BIT(MOUNT),
                    {"log", 0, "FILE", nullptr, "Mounting", "log the cause of each error to FILE"}},
    [OPTION_JSON] = {COMMAND_BIT(INFO) | COMMAND_BIT(PLAN),
                     {"json", 0, nullptr, nullptr, "Reports",
                      "print JSON: one object for info; for plan, a line for each split"}},
    [OPTION_SAVE] = {COMMAND_BIT(PLAN),
                     {"save", 0, "FILE", nullptr, "Reports", "save the plan too, for --plan"}},
    [OPTION_COUNT] = {COMMAND_BIT(INFO),
                      {"count", 0, nullptr, nullptr, "Reports",
                       "make info count every record, in place of an estimate"}},
    [OPTION_CLEAR] = {COMMAND_BIT(CACHE),
                      {"clear", 0, nullptr, nullptr, "Reports",
                       "make cache remove its entries, except those in use"}},
    [OPTION_VIEW] = {FOR_READERS,
                     {"view", 0, "NAME", "data body records keys values records.jsonl info.json",
                      "Reading", "the file of each split to read (default data)"}},
    [OPTION_MATE] =
        {FOR_READERS,
         {"mate", 0, "MATE", "R1 R2 R3 I1 I2", "Reading",
          "read one mate of paired input (default R1 and R2, interleaved; split writes each)"}},
    [OPTION_GATHER] = {COMMAND_BIT(CAT) | COMMAND_BIT(RUN),
                       {"gather", 0, "HOW", nullptr, "Reading",
                        "join outputs into one valid file (auto), as they are (none), or as a "
                        "format, such as csv"}},
    [OPTION_JOBS] = {COMMAND_BIT(RUN) | COMMAND_BIT(SPLIT),
                     {"jobs", 'j', "N", nullptr, "Running",
                      "work on N splits at a time (default the usable cores)"}},
    [OPTION_HALT] = {COMMAND_BIT(RUN),
                     {"halt", 0, nullptr, nullptr, "Running",
                      "stop every command once a split fails"}},
    [OPTION_KEEP_GOING] = {COMMAND_BIT(RUN),
                           {"keep-going", 0, nullptr, nullptr, "Running",
                            "run every split, even if the first ones all fail in the same way"}},
    [OPTION_OK_STATUS] = {COMMAND_BIT(RUN),
                          {"ok-status", 0, "LIST", nullptr, "Running",
                           "the exit statuses that mean success (default 0); 0,1 suits grep"}},
    [OPTION_RETRIES] = {COMMAND_BIT(RUN),
                        {"retries", 0, "N", nullptr, "Running",
                         "try a failed split up to N more times, keeping only the last output"}},
    [OPTION_TIMEOUT] =
        {COMMAND_BIT(RUN),
         {"timeout", 0, "TIME", nullptr, "Running",
          "kill and fail an attempt that runs for this long, as in 30s, 10m or 1.5h"}},
    [OPTION_TAG] = {COMMAND_BIT(RUN),
                    {"tag", 0, nullptr, nullptr, "Running",
                     "prefix each line of a command's standard error with its split's index"}},
    [OPTION_OUTPUT] = {COMMAND_BIT(RUN),
                       {"output", 0, "DIR", nullptr, "Running",
                        "save each split's output as DIR/part-NNNNN, then write DIR/_SUCCESS"}},
    [OPTION_NAME] = {COMMAND_BIT(RUN) | COMMAND_BIT(SPLIT),
                     {"name", 0, "TEMPLATE", nullptr, "Running",
                      "name the parts, with {#}, {##}, {#name} or {#key}; .gz and .zst compress"}},
    [OPTION_RESUME] = {COMMAND_BIT(RUN) | COMMAND_BIT(SPLIT),
                       {"resume", 0, nullptr, nullptr, "Running",
                        "do only the splits whose parts are missing from DIR"}},
    [OPTION_UPDATE] =
        {COMMAND_BIT(RUN) | COMMAND_BIT(SPLIT),
         {"update", 0, nullptr, nullptr, "Running",
          "name parts for their sources, and redo only those of new or changed files"}},
    [OPTION_PRUNE] = {COMMAND_BIT(RUN) | COMMAND_BIT(SPLIT),
                      {"prune", 0, nullptr, nullptr, "Running",
                       "with --update, remove the parts of files that are no longer in the input"}},
    [OPTION_OVERWRITE] =
        {COMMAND_BIT(RUN) | COMMAND_BIT(SPLIT),
         {"overwrite", 0, nullptr, nullptr, "Running",
          "replace the parts of an earlier job in DIR, once this one has succeeded"}},
    [OPTION_ALLOW_SCRIPT_CHANGE] =
        {COMMAND_BIT(RUN),
         {"allow-script-change", 0, nullptr, nullptr, "Running",
          "with --resume or --update, keep parts that an earlier version of a script made"}},
    [OPTION_SKIP_EMPTY] = {COMMAND_BIT(RUN) | COMMAND_BIT(SPLIT),
                           {"skip-empty", 0, nullptr, nullptr, "Running",
                            "start no command and write no file for a split with no records"}},
    [OPTION_NO_REPLACE] = {COMMAND_BIT(RUN),
                           {"no-replace", 0, nullptr, nullptr, "Running",
                            "leave {} and the other placeholders in the command as they are"}},
    [OPTION_PROGRESS] = {COMMAND_BIT(CAT) | COMMAND_BIT(RUN),
                         {"progress", 0, nullptr, nullptr, "General",
                          "keep the progress bar while output goes down a pipe"}},
    [OPTION_LIST] = {FOR_ALL,
                     {"options", 'o', "LIST", nullptr, "General",
                      "any options, as name or name=value with commas between"}},
    [OPTION_QUIET] = {FOR_ALL,
                      {"quiet", 'q', nullptr, nullptr, "General",
                       "print no summary, notices or progress bar"}},
    [OPTION_HELP] = {FOR_ALL,
                     {"help", 'h', nullptr, nullptr, "General", "show examples and options"}},
    [OPTION_VERSION] = {FOR_ALL, {"version", 'V', nullptr, nullptr, "General", "show the version"}},
    [OPTION_GENERATE] = {FOR_ALL,
                         {"generate", 0, "WHAT", "man bash zsh", "General",
                          "print the manual page, or a shell's completion script"}},
};

enum command find_command(const char *name)
{
    enum command command = 0;

    while (command < COMMAND_COUNT && strcmp(command_rows[command].name, name) != 0)
        command++;
    return command;
}

const struct sm_option *get_option(size_t option)
{
    if (option < OWN_OPTION_COUNT)
        return &own_options[option].row;
    return sm_option_at(option - OWN_OPTION_COUNT);
}

size_t get_option_count()
{
    size_t count = OWN_OPTION_COUNT;

    while (get_option(count))
        count++;
    return count;
}

size_t find_option(const char *name)
{
    size_t option = 0;

    while (get_option(option) && strcmp(get_option(option)->name, name) != 0)
        option++;
    return option;
}

bool is_option_applicable(size_t option, enum command command)
{
    if (option < OWN_OPTION_COUNT)
        return own_options[option].commands & COMMAND_BIT(command);

    const struct sm_option *row = get_option(option);

    if (command == CACHE)
        return strcmp(row->name, "cache-dir") == 0 || strcmp(row->name, "scratch") == 0;
    if (command == INFO)
        return strcmp(row->group, SM_GROUP_SPLITTING) != 0 && strcmp(row->name, "only") != 0 &&
               strcmp(row->name, "plan") != 0 && strcmp(row->name, "sample") != 0;
    return command != UNMOUNT;
}
