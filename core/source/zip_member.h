/* The source back end for a zip member: a byte range of an archive, with a CRC-32. */
#pragma once

#include "source/crc_accumulator.h"
#include "source/source.h"

/* A zip file, whose members share its descriptor and change detection. The reference count is not
 * thread-safe. */
struct sm_archive {
    struct sm_source file;
    struct sm_once opened;
    size_t reference_count;
};

/* A member's central directory entry. */
struct sm_zip_entry {
    uint64_t offset; /* of the stored bytes in the archive */
    uint64_t size;
    uint64_t decoded_size;
    uint32_t crc; /* of the decoded bytes */
    bool is_deflated;
};

/* The back end's state. */
struct sm_zip_source {
    struct sm_archive *archive;
    struct sm_zip_entry entry;
    size_t name_size;              /* the member's path is ARCHIVE_PATH/NAME */
    struct sm_crc_accumulator crc; /* unused if deflated: the codec checks the decoded bytes */
};

/* Returns an unopened archive with one reference, or null with `err` filled. */
SM_MUST_USE struct sm_archive *sm_archive_new(struct sm_bytes path, const char *real_path,
                                              struct sm_error *err);
/* As sm_source_open, but runs once, however many threads call it. Fails with ESTALE if the archive
 * is being written. */
SM_MUST_USE int sm_archive_open(struct sm_archive *archive, struct sm_descriptor_cache *descriptors,
                                bool pinned, struct sm_error *err);
/* Adds a reference, and returns `archive`. */
struct sm_archive *sm_archive_hold(struct sm_archive *archive);
/* Drops a reference, and frees `archive` with the last. Accepts null. */
void sm_archive_release(struct sm_archive *archive);

/* Returns a member that holds a reference to `archive`, or null with `err` filled. */
SM_MUST_USE struct sm_zip_source *sm_zip_source_new(struct sm_archive *archive,
                                                    struct sm_zip_entry entry, size_t name_size,
                                                    struct sm_error *err);
void sm_zip_source_free(struct sm_zip_source *member);

/* Sets the back end of `source`, which takes ownership of `member`. */
void sm_source_set_zip_member(struct sm_source *source, struct sm_zip_source *member);

/* Returns null if `source` has another back end. */
const struct sm_zip_source *sm_source_get_zip_member(const struct sm_source *source);

/* Returns a zeroed entry if `source` has another back end. */
static inline struct sm_zip_entry sm_source_get_zip_entry(const struct sm_source *source)
{
    const struct sm_zip_source *member = sm_source_get_zip_member(source);

    return member ? member->entry : (struct sm_zip_entry){};
}

/* Returns the suffix of `path` that names `member` in its archive, or null if `member` is null. */
static inline const char *sm_get_member_name(const char *path, const struct sm_zip_source *member)
{
    return member ? path + strlen(path) - member->name_size : nullptr;
}
