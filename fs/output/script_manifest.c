#include "output/script_manifest.h"

#include "base/hash.h"
#include "base/io.h"
#include "common/argument_files.h"
#include "common/file_util.h"
#include "common/placeholder.h"

#include <inttypes.h>
#include <limits.h>
#include <sys/stat.h>
#include <xxhash.h>

#define MANIFEST_NAME STATE_PREFIX "scripts"
#define SCRIPT_EXTENSIONS                                                                          \
    ".sh .bash .py .r .pl .rb .js .mjs .ts .lua .jl .php .awk .sed .jq .mlr .sql .xsl .xslt"

enum { MAX_SCRIPT_BYTES = 1 << 20, HASH_DIGITS = 16 };

static bool is_script(const char *path, const char *text)
{
    return starts_with(text, "#!") || sm_match_extension(sm_bytes_of(path), SCRIPT_EXTENSIONS);
}

static void describe_script(const char *path, struct sm_buffer *out)
{
    struct stat status;

    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode) || status.st_size > MAX_SCRIPT_BYTES)
        return;
    SM_AUTO_FREE struct sm_buffer content = {};
    struct sm_error ignored;

    if (sm_read_file(path, &content, &ignored) == 0 && content.size &&
        is_script(path, content.data))
        sm_buffer_printf(out, "%016" PRIx64 " %s\n",
                         (uint64_t)XXH3_64bits(content.data, strlen(content.data)),
                         SM_ESCAPED(path));
}

/* A program that is found on the PATH is left out, as its installation may differ between nodes. */
static int describe_scripts(char *const *command, struct sm_buffer *out, struct sm_error *err)
{
    SM_CLEANUP(sm_string_list_free) sm_string_list paths = {};
    int result = list_argument_paths(command, &paths, err);

    if (strchr(command[0], '/'))
        describe_script(command[0], out);
    for (size_t index = 0; index < paths.count; index++)
        describe_script(paths.items[index], out);
    return result < 0 ? -1 : sm_buffer_check(out, err);
}

static void find_variables(const char *text, struct dependencies *out)
{
    out->uses_index |= strstr(text, "SPLITMOUNT_INDEX") != nullptr;
    out->uses_count |= strstr(text, "SPLITMOUNT_COUNT") != nullptr;
    out->uses_path |= strstr(text, "mapreduce_map_input_file") != nullptr;
}

/* A large file is identified by its size and mtime. /dev/stderr may be a regular file too. */
static void add_dependency(const char *path, bool is_program, bool needs_script,
                           struct dependencies *out)
{
    SM_AUTO_FREE struct sm_buffer content = {};
    struct sm_error ignored;
    struct stat status;

    if (starts_with(path, "/dev/") || starts_with(path, "/proc/") || stat(path, &status) < 0 ||
        !S_ISREG(status.st_mode))
        return;
    int64_t words[] = {status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
    bool is_read =
        status.st_size <= MAX_SCRIPT_BYTES && sm_read_file(path, &content, &ignored) == 0;
    bool has_script = is_read && content.size && is_script(path, content.data);
    uint64_t *digest = has_script || is_program ? &out->scripts_digest : &out->files_digest;

    if (has_script)
        find_variables(content.data, out);
    if (has_script || !needs_script)
        *digest = is_read ? XXH3_64bits_withSeed(content.data, content.size, *digest + 1)
                          : XXH3_64bits_withSeed(words, sizeof words, *digest);
}

int find_dependencies(const struct run_settings *settings, struct dependencies *out,
                      struct sm_error *err)
{
    SM_CLEANUP(sm_string_list_free) sm_string_list paths = {};
    char *const *command = settings->command;
    char program[PATH_MAX];

    *out = (struct dependencies){};
    if (!command)
        return 0;
    if (list_argument_paths(command, &paths, err) < 0)
        return -1;
    out->uses_index = get_used_placeholders(settings, nullptr) &
                      (PLACEHOLDER_BIT(SPLIT_INDEX) | PLACEHOLDER_BIT(PADDED_INDEX));
    /* A binary on the PATH is left out, so that a system upgrade does not redo every split. */
    if (find_program(command[0], program))
        add_dependency(program, true, !strchr(command[0], '/'), out);
    for (char *const *argument = command; *argument; argument++)
        find_variables(*argument, out);
    for (size_t index = 0; index < paths.count; index++)
        if (!is_output_argument(command, paths.items[index]))
            add_dependency(paths.items[index], false, false, out);
    return 0;
}

/* Returns the path of a script that has another hash in `current`, or null. Modifies `recorded`. */
static const char *find_changed_script(char *recorded, const char *current)
{
    for (char *end; recorded && (end = strchr(recorded, '\n')); recorded = end + 1) {
        size_t size = (size_t)(end + 1 - recorded);

        if (size > HASH_DIGITS + 1 && !memmem(current, strlen(current), recorded, size) &&
            memmem(current, strlen(current), recorded + HASH_DIGITS, size - HASH_DIGITS)) {
            *end = '\0';
            return recorded + HASH_DIGITS + 1;
        }
    }
    return nullptr;
}

static int check_no_split_is_done(const struct directory *directory, const char *script,
                                  struct sm_error *err)
{
    SM_AUTO_FREE bool *flags = sm_new(directory->info.split_total + 1, sizeof *flags, err);
    ssize_t done_count = flags ? directory_find_done(directory, flags, err) : -1;

    if (done_count <= 0)
        return (int)done_count;
    return sm_fail_in(err, EEXIST, directory->path,
                      "%s has changed since %zd of %zu splits were done; remove the directory to "
                      "redo them, or add --allow-script-change to keep them",
                      script, done_count, directory->info.split_total);
}

int script_manifest_update(const struct directory *directory, struct sm_error *err)
{
    char *const *command = directory->settings->command;
    SM_AUTO_FREE struct sm_buffer current = {};
    SM_AUTO_FREE char *recorded = nullptr;

    if (command && describe_scripts(command, &current, err) < 0)
        return -1;
    if (current.size == 0)
        return 0;
    if (storage_get_text(directory->storage, MANIFEST_NAME, &recorded, err) < 0)
        return -1;
    if (recorded && strcmp(recorded, current.data) == 0)
        return 0;
    const char *script = find_changed_script(recorded, current.data);

    if (script && !directory->settings->allow_script_change &&
        check_no_split_is_done(directory, script, err) < 0)
        return -1;
    return directory_store(directory, 0, MANIFEST_NAME, sm_bytes_of(current.data), err);
}
