#include "output/output_reader.h"

#include "base/io.h"
#include "base/url.h"
#include "base/writer.h"
#include "common/file_util.h"
#include "output/journal.h"
#include "output/saved_headers.h"
#include "output/snapshot.h"

#include <limits.h>
#include <unistd.h>

#define GLOB_ADVICE "or name the files that are there, as in '%s%s*'"
#define GLOB_ARGUMENTS(path) SM_ESCAPED(path), *(path) && (path)[strlen(path) - 1] == '/' ? "" : "/"

static int open_finished_directory(struct directory *directory, struct storage *storage,
                                   const struct job *job, struct part_manifest *manifest,
                                   struct sm_error *err)
{
    *directory = describe_stored_directory(storage, job);
    if (job->kind == JOB_UPDATE) {
        int is_found = part_manifest_load(storage, manifest, err);

        directory->manifest = manifest;
        directory->info.split_total = manifest->records.count;
        return is_found ? MIN(is_found, 0)
                        : sm_fail_in(err, EBADMSG, storage->path, PART_MANIFEST_NAME " is missing");
    }
    int has_done_markers =
        storage->exists(storage, ENTRY_NAME(directory, DONE_MARKER_PREFIX, 0), err);

    directory->has_done_markers = has_done_markers > 0;
    return has_done_markers != 0 ? MIN(has_done_markers, 0)
                                 : directory_load_extensions(directory, err);
}

static int check_split(const struct directory *directory, size_t index, struct sm_error *err)
{
    SM_CLEANUP(sm_string_list_free) sm_string_list names = {};

    if (directory_list_files(directory, index, &names, err) < 0)
        return -1;
    for (size_t number = 0; number < names.count; number++) {
        int is_found = directory_has_file(directory, names.items[number], err);

        if (is_found < 0)
            return -1;
        if (!is_found)
            return sm_fail_in(err, EBADMSG, directory->path,
                              "%s is missing; make it again with --resume, " GLOB_ADVICE,
                              SM_ESCAPED(names.items[number]), GLOB_ARGUMENTS(directory->path));
    }
    return 0;
}

static int check_job_complete(struct storage *storage, const struct job *job, struct sm_error *err)
{
    SM_CLEANUP(part_manifest_free) struct part_manifest manifest = {};
    SM_CLEANUP(snapshot_free) struct directory directory = {};

    if (job->version && !job->is_finished)
        return sm_fail_in(err, EBADMSG, storage->path,
                          "is the output of a job that has not finished, as it has no " SUCCESS_NAME
                          "; %s, " GLOB_ADVICE,
                          job->is_streamed ? "its input was a pipe, so run it again"
                                           : "finish it with --resume",
                          GLOB_ARGUMENTS(storage->path));
    if (!job->version || job->version > JOB_VERSION)
        return 0;
    if (open_finished_directory(&directory, storage, job, &manifest, err) < 0 ||
        snapshot_load(&directory, nullptr, err) < 0)
        return -1;
    for (size_t index = 0; index < directory.info.split_total; index++)
        if (check_split(&directory, index, err) < 0)
            return -1;
    return 0;
}

int output_directory_check_complete(const char *path, enum storage_mode mode, struct sm_error *err)
{
    struct sm_error cause;
    SM_CLEANUP(storage_close) struct storage *storage = storage_open(path, mode, &cause);
    struct job job;

    if (storage && job_load(storage, &job, &cause) == 0)
        return check_job_complete(storage, &job, err);
    /* A local path that cannot be read is reported by the listing, if it is an input. */
    return sm_url_get_scheme(path) == SM_URL_S3 ? sm_fail_with(err, &cause) : 0;
}

int check_input_complete(const char *path, enum storage_mode mode, struct sm_error *err)
{
    enum sm_url_scheme scheme = sm_url_get_scheme(path);
    size_t size = strlen(path);
    char root[PATH_MAX];

    if (scheme == SM_URL_NONE && output_directory_check_complete(path, mode, err) < 0)
        return -1;
    if (!strchr(path, '=') || scheme == SM_URL_HTTP)
        return 0;
    if (scheme == SM_URL_S3)
        (void)snprintf(root, sizeof root, "%.*s", (int)(size - (path[size - 1] == '/')), path);
    if (scheme == SM_URL_S3 ? strpbrk(path, "*?[{") != nullptr : !realpath(path, root))
        return 0;
    for (char *slash; (slash = strrchr(root, '/')) && strchr(slash, '=');) {
        *slash = '\0';
        /* A bucket's policy may grant access to one partition only. */
        if (output_directory_check_complete(root, mode, err) < 0 && err->code != EACCES)
            return -1;
    }
    return 0;
}

static int list_parts(const struct directory *directory, sm_string_list *names,
                      struct sm_error *err)
{
    for (size_t index = 0; index < directory->info.split_total; index++) {
        size_t first = names->count;

        if (directory_list_files(directory, index, names, err) < 0)
            return -1;
        if (names->count > first + 1)
            return sm_fail_in(err, EINVAL, directory->path,
                              "each split has several files, such as %s and %s; choose among them "
                              "with --include, and read mates with --paired",
                              SM_ESCAPED(names->items[first]), SM_ESCAPED(names->items[first + 1]));
    }
    return 0;
}

/* Returns the Hive directories of the part `name`: not those of a set or key, which come first, nor
 * those that --name added. */
static struct sm_bytes get_partition(const struct job *job, const char *name)
{
    const char *end = name + strlen(name);

    for (size_t depth = 0; end && depth <= job->name_depth; depth++)
        end = memrchr(name, '/', (size_t)(end - name));
    if (!end || !memchr(name, '=', (size_t)(end - name)))
        return sm_bytes_of("");
    if (name[strcspn(name, "=/")] == '/')
        name = strchr(name, '/') + 1;
    return (struct sm_bytes){name, (size_t)(end - name)};
}

static bool has_files(const char *done_marker)
{
    size_t size = strlen(done_marker);

    return size > 1 && done_marker[size - 2] != '/';
}

/* Returns the number of a part whose partition differs from the first one's, or 0. */
static size_t find_other_partition(const struct directory *directory, const struct job *job,
                                   const sm_string_list *names)
{
    const struct part_manifest *manifest = directory->manifest;
    const char *first = nullptr;

    for (size_t number = 1; !manifest && number < names->count; number++)
        if (!sm_bytes_equal(get_partition(job, names->items[0]),
                            get_partition(job, names->items[number])))
            return number;
    for (size_t index = 0, number = 0; manifest && index < manifest->records.count; index++) {
        const struct part_record *record = &manifest->records.items[index];

        if (!has_files(record->done_marker))
            continue;
        first = first ? first : record->partition;
        if (strcmp(first, record->partition) != 0)
            return number;
        number++;
    }
    return 0;
}

static int check_one_partition(const struct directory *directory, const struct job *job,
                               const sm_string_list *names, struct sm_error *err)
{
    size_t number = job->has_partition_columns ? 0 : find_other_partition(directory, job, names);

    if (number == 0 || number >= names->count)
        return 0;
    return sm_fail_in(err, EXDEV, directory->path,
                      "one output would mix the partitions of %s and %s, whose values are in "
                      "those paths; read the directory with a tool that knows Hive partitions, or "
                      "give --drop-partitions to discard those columns",
                      SM_ESCAPED(names->items[0]), SM_ESCAPED(names->items[number]));
}

/* Returns the result of `function`, which is sm_gatherer_add_descriptor or sm_gatherer_preview. */
static int pass_part(struct storage *storage, const char *name, struct sm_gatherer *gatherer,
                     typeof(sm_gatherer_preview) *function, struct sm_error *err)
{
    size_t size = strlen(storage->path);
    char path[PATH_MAX];
    SM_AUTO_CLOSE int fd = storage->open_file(storage, name, err);

    (void)snprintf(path, sizeof path, "%.*s/%s", (int)(size - (storage->path[size - 1] == '/')),
                   storage->path, name);
    return fd < 0 ? -1 : function(gatherer, fd, path, err);
}

/* `generation` was read before anything else, and may be null. */
static int check_not_replaced(struct storage *storage, const char *generation, struct sm_error *err)
{
    int is_finished = storage->exists(storage, SUCCESS_NAME, err);
    int is_same = is_finished < 0 ? -1 : journal_has_generation(storage, generation, err);

    if (is_same < 0 || (is_finished && is_same))
        return MIN(is_same, 0);
    return sm_fail_in(err, ESTALE, storage->path,
                      "its parts were replaced while they were being read; read it again");
}

static int gather_parts(struct storage *storage, const sm_string_list *names,
                        const char *generation, struct sm_gatherer *gatherer, struct sm_error *err)
{
    int needs_preview = !storage->is_remote;

    /* A preview would download each object twice, so the gatherer holds those back instead. */
    if (storage->is_remote)
        sm_gatherer_expect_read_groups(gatherer);
    for (size_t number = 0; needs_preview > 0 && number < names->count; number++)
        needs_preview =
            pass_part(storage, names->items[number], gatherer, sm_gatherer_preview, err);
    if (needs_preview < 0)
        return -1;
    for (size_t number = 0; number < names->count; number++)
        if (pass_part(storage, names->items[number], gatherer, sm_gatherer_add_descriptor, err) < 0)
            return -1;
    return check_not_replaced(storage, generation, err) < 0 ? -1
                                                            : sm_gatherer_finish(gatherer, err);
}

int output_directory_print(const char *path, const struct run_settings *settings,
                           struct sm_error *err)
{
    SM_CLEANUP(storage_close)
    struct storage *storage = storage_open(path, get_input_mode(settings), err);
    SM_CLEANUP(part_manifest_free) struct part_manifest manifest = {};
    SM_CLEANUP(sm_string_list_free) sm_string_list headers = {};
    SM_CLEANUP(sm_string_list_free) sm_string_list names = {};
    SM_AUTO_FREE char *generation = nullptr;
    struct sm_sink sink = {.fd = STDOUT_FILENO};
    SM_CLEANUP(snapshot_free) struct directory directory = {};
    struct job job;

    /* The parts of a local directory have been checked as an input, but those of a URL have not. */
    if (!storage || storage_get_text(storage, GENERATION_NAME, &generation, err) < 0 ||
        job_load(storage, &job, err) < 0 ||
        ((storage->is_remote || !job.is_finished) && check_job_complete(storage, &job, err) < 0) ||
        open_finished_directory(&directory, storage, &job, &manifest, err) < 0 ||
        snapshot_load(&directory, nullptr, err) < 0 || list_parts(&directory, &names, err) < 0 ||
        (!settings->drop_partitions && check_one_partition(&directory, &job, &names, err) < 0))
        return -1;
    struct sm_gatherer *gatherer = sm_gatherer_open(
        settings->gather ? settings->gather : job.gather, sm_sink_get_writer(&sink), nullptr, err);

    if (gatherer && job.is_split)
        sm_gatherer_expect_splits(gatherer);
    int result = gatherer && load_saved_headers(&directory, gatherer, &headers, err) == 0
                     ? gather_parts(storage, &names, generation, gatherer, err)
                     : -1;

    sm_gatherer_close(gatherer);
    return result;
}
