/* The files' hashes are added, since pairing changes their order. */
#include "dataset/listing_digest.h"

#include "base/hash.h"
#include "remote_source/remote_file.h"
#include "source/zip_member.h"

#include <sys/stat.h>

static uint64_t hash_options(const struct sm_dataset *dataset)
{
    const struct sm_options *options = dataset->options;
    uint64_t words[] = {sm_options_compute_digest(options, SM_SCOPE_LISTING),
                        sm_options_compute_digest(options, SM_SCOPE_SPLITS),
                        sm_options_compute_digest(options, SM_SCOPE_RECORDS),
                        sm_options_compute_digest(options, SM_SCOPE_OVERRIDABLE),
                        dataset->settings.null,
                        dataset->settings.parsing.rules,
                        dataset->plugin_digest};
    uint64_t digest = XXH3_64bits(words, sizeof words);

    for (size_t i = 0; i < options->inputs.count; i++)
        digest = sm_hash_string(digest, options->inputs.items[i]);
    return digest;
}

static uint64_t hash_object(const char *path, const struct sm_remote_object *object)
{
    return sm_hash_string(sm_hash_string(object->size, path),
                          object->etag ? object->etag : object->last_modified);
}

static uint64_t hash_local_file(const char *path, uint64_t size, int64_t mtime_ns, int64_t ctime_ns)
{
    uint64_t words[] = {size, (uint64_t)mtime_ns, (uint64_t)ctime_ns};

    return sm_hash_string(XXH3_64bits(words, sizeof words), path);
}

uint64_t sm_dataset_digest_files(const struct sm_dataset *dataset)
{
    uint64_t digest = hash_options(dataset);

    for (size_t i = 0; i < dataset->files.count; i++) {
        const struct sm_source *source = &dataset->files.items[i]->source;
        const struct sm_remote_object *object = sm_source_get_remote_object(source);

        digest += object ? hash_object(source->path, object)
                         : hash_local_file(source->path, source->identity.size,
                                           source->identity.mtime_ns, source->ctime_ns);
    }
    return digest;
}

uint64_t sm_dataset_digest_listing(const struct sm_dataset *dataset,
                                   const struct sm_listing *listing)
{
    uint64_t digest = hash_options(dataset);

    for (size_t i = 0; i < listing->files.count; i++) {
        const struct sm_listing_entry *entry = &listing->files.items[i];
        const struct sm_zip_source *member = entry->member;
        const struct sm_remote_object *object =
            member ? sm_source_get_remote_object(&member->archive->file)
                   : sm_source_get_remote_object(
                         &(struct sm_source){.ops = entry->ops, .state = entry->state});
        struct stat status;

        if (object)
            digest += hash_object(entry->path, object);
        else if (stat(entry->real_path, &status) < 0)
            return 0;
        else
            digest += hash_local_file(
                entry->path, member ? member->entry.size : (uint64_t)status.st_size,
                sm_timespec_to_ns(status.st_mtim), sm_timespec_to_ns(status.st_ctim));
    }
    return digest;
}
