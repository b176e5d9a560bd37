#include "output/job_init.h"

#include "common/file_util.h"
#include "output/input_manifest.h"
#include "output/journal.h"
#include "output/script_manifest.h"

static int stop_at_foreign_entry(void *, const char *name, struct sm_error *)
{
    return strcmp(name, "lost+found") != 0 && !starts_with(name, STATE_DIRECTORY);
}

int fail_not_empty(const struct storage *storage, struct sm_error *err)
{
    return sm_fail(err, EEXIST,
                   "%s: is not empty, and splitmount did not write it; the output needs a "
                   "directory of its own",
                   SM_ESCAPED(storage->path));
}

static int compare_jobs(const struct directory *directory, char *job, const char *other,
                        struct sm_error *err)
{
    SM_AUTO_FREE struct sm_buffer difference = {};
    int result =
        input_manifest_compare(directory, job_has_other_plan(job, other), &difference, err);

    if (result < 0)
        return -1;
    if (result > 0)
        job_copy_digest(job, other);
    if (difference.size == 0)
        job_describe_difference(job, other, &difference);
    if (difference.failed || difference.size == 0)
        return sm_buffer_check(&difference, err);
    return sm_fail(err, EEXIST,
                   "%s: belongs to another job: %s; add --overwrite to replace it, or choose "
                   "another directory",
                   SM_ESCAPED(directory->path), difference.data);
}

/* Fails unless this process may resume the job that is already in `directory`. */
static int check_existing_job(const struct directory *directory, char *job, struct sm_error *err)
{
    struct storage *storage = directory->storage;
    SM_AUTO_FREE char *other = nullptr;
    struct job existing;

    if (journal_replay(storage, true, err) < 0 || job_load(storage, &existing, err) < 0)
        return -1;
    if (existing.kind != JOB_PLAIN)
        return sm_fail_in(err, EEXIST, storage->path,
                          "belongs to another job, which was run with %s; give that option again",
                          existing.is_updated ? "--update" : "--overwrite");
    if (sm_plan_is_streamed(directory->plan))
        return sm_fail_in(
            err, EEXIST, storage->path,
            "belongs to another job, and a pipe cannot resume one; add --overwrite to "
            "replace it, or choose another directory");
    if (storage_get_text(storage, STATE_PREFIX JOB_NAME, &other, err) < 0)
        return -1;
    if (!other)
        return fail_not_empty(storage, err);
    if (compare_jobs(directory, job, other, err) < 0)
        return -1;
    if (!directory->settings->resume)
        return sm_fail(err, EEXIST,
                       "%s: this job has been run there before; add --resume to finish it, or "
                       "--overwrite to redo it",
                       SM_ESCAPED(directory->path));
    return 0;
}

int create_job_file(struct storage *storage, const char *job, struct sm_error *err)
{
    int is_used = storage->list(storage, "", stop_at_foreign_entry, nullptr, err);

    if (is_used < 0)
        return -1;
    int is_creator = is_used ? 0 : storage->create_if_absent(storage, sm_bytes_of(job), err);

    if (is_creator < 0)
        return -1;
    if (storage->open_staging(storage, err) < 0)
        return is_used && err->code == ENOENT ? fail_not_empty(storage, err) : -1;
    return is_creator;
}

int init_job_directory(struct directory *directory, struct sm_error *err)
{
    SM_AUTO_FREE struct sm_buffer job = {};

    job_describe(directory->settings, directory->plan, directory->info.split_total, &job);
    if (sm_buffer_check(&job, err) < 0)
        return -1;
    struct storage *storage = directory->storage =
        storage_open(directory->path, STORAGE_WRITE, err);
    int is_creator = storage ? create_job_file(storage, job.data, err) : -1;

    if (is_creator < 0 || (!is_creator && check_existing_job(directory, job.data, err) < 0))
        return -1;
    if (is_creator && !sm_plan_is_streamed(directory->plan))
        input_manifest_create(directory);
    return script_manifest_update(directory, err);
}
