/* A member has no descriptor or change detection of its own: it reads through its archive. */
#include "source/zip_member.h"

#include "source/local_file.h"

#include <xxhash.h>

constexpr size_t VERIFY_SIZE = 256 * SM_KIB;

struct sm_archive *sm_archive_new(struct sm_bytes path, const char *real_path, struct sm_error *err)
{
    struct sm_archive *archive = sm_new(1, sizeof *archive, err);

    if (!archive)
        return nullptr;
    archive->file.ops = &sm_local_file_ops;
    archive->opened = SM_ONCE_INIT;
    archive->reference_count = 1;
    archive->file.path = sm_new(path.size + 1, 1, err);
    archive->file.real_path = sm_copy_string(real_path, err);
    if (!archive->file.path || !archive->file.real_path) {
        sm_archive_release(archive);
        return nullptr;
    }
    memcpy(archive->file.path, path.data, path.size);
    return archive;
}

struct sm_archive *sm_archive_hold(struct sm_archive *archive)
{
    archive->reference_count++;
    return archive;
}

void sm_archive_release(struct sm_archive *archive)
{
    if (!archive || --archive->reference_count)
        return;
    sm_source_free(&archive->file);
    free(archive);
}

struct open_arguments {
    struct sm_source *file;
    struct sm_descriptor_cache *descriptors;
    bool pinned;
};

static int open_archive(void *context, struct sm_error *err)
{
    const struct open_arguments *arguments = context;
    struct sm_head_tail ends;

    if (sm_source_open(arguments->file, arguments->descriptors, arguments->pinned, &ends, err) < 0)
        return -1;
    return arguments->file->writing < SM_WRITING_CONFIRMED
               ? 0
               : sm_source_fail_unfinished(arguments->file, false, err);
}

int sm_archive_open(struct sm_archive *archive, struct sm_descriptor_cache *descriptors,
                    bool pinned, struct sm_error *err)
{
    return sm_once(&archive->opened, open_archive,
                   &(struct open_arguments){&archive->file, descriptors, pinned}, err);
}

struct sm_zip_source *sm_zip_source_new(struct sm_archive *archive, struct sm_zip_entry entry,
                                        size_t name_size, struct sm_error *err)
{
    struct sm_zip_source *member = sm_new(1, sizeof *member, err);

    if (member)
        *member = (struct sm_zip_source){sm_archive_hold(archive),
                                         entry,
                                         name_size,
                                         {.size = entry.size, .lock = PTHREAD_MUTEX_INITIALIZER}};
    return member;
}

void sm_zip_source_free(struct sm_zip_source *member)
{
    if (!member)
        return;
    sm_archive_release(member->archive);
    sm_crc_accumulator_free(&member->crc);
    free(member);
}

static bool find_member_size(struct sm_source *source)
{
    const struct sm_zip_source *member = source->state;

    source->identity.size = member->entry.size;
    return true;
}

static int open_member(struct sm_source *source, struct sm_descriptor_cache *descriptors,
                       bool pinned, struct sm_head_tail *ends, struct sm_error *err)
{
    const struct sm_zip_source *member = source->state;

    if (sm_archive_open(member->archive, descriptors, pinned, err) < 0)
        return -1;

    const struct sm_source *file = &member->archive->file;
    const struct sm_zip_entry *entry = &member->entry;
    uint64_t fields[] = {file->identity.size, file->identity.fingerprint,
                         entry->offset,       entry->decoded_size,
                         entry->crc,          entry->is_deflated};

    source->identity = (struct sm_identity){entry->size, file->identity.mtime_ns,
                                            XXH3_64bits(fields, sizeof fields)};
    source->metadata = file->metadata;
    source->ctime_ns = file->ctime_ns;
    source->device = file->device;
    source->inode = file->inode;
    source->is_transient = file->is_transient;
    return sm_source_read_head_tail(source, ends, err);
}

static int read_member(struct sm_source *source, void *buf, size_t size, uint64_t stored_offset,
                       struct sm_error *err)
{
    struct sm_zip_source *member = source->state;

    if (sm_source_read(&member->archive->file, buf, size, member->entry.offset + stored_offset,
                       err) < 0)
        return -1;
    if (source->is_deflated)
        return 0;
    return sm_crc_accumulator_add(&member->crc, (struct sm_bytes){buf, size}, stored_offset, err);
}

static int verify_range(struct sm_source *source, struct sm_interval range, struct sm_error *err)
{
    struct sm_zip_source *member = source->state;
    const struct sm_zip_entry *entry = &member->entry;
    SM_AUTO_FREE struct sm_buffer buffer = {};
    uint32_t crc = 0;

    if (source->is_deflated)
        return 0;
    while (range.start < range.end) {
        struct sm_interval gap = sm_crc_accumulator_find_gap(&member->crc, range);
        size_t size = MIN(gap.end - gap.start, VERIFY_SIZE);

        if (!size)
            break;
        if (!sm_buffer_reserve(&buffer, size))
            return sm_fail_memory(err);
        if (read_member(source, buffer.data, size, gap.start, err) < 0)
            return -1;
        range.start = gap.start + size;
    }
    if (!sm_crc_accumulator_get_crc(&member->crc, &crc) || crc == entry->crc)
        return 0;
    return sm_fail_in(err, EBADMSG, source->path,
                      "the member's checksum is wrong: the archive is corrupt between its bytes "
                      "%" PRIu64 " and %" PRIu64
                      "; restore it, or leave the member out with --exclude",
                      entry->offset, entry->offset + entry->size);
}

static ssize_t send_member(struct sm_source *source, int fd, size_t size, uint64_t stored_offset,
                           struct sm_error *err)
{
    const struct sm_zip_source *member = source->state;

    if (verify_range(source, (struct sm_interval){stored_offset, stored_offset + size}, err) < 0)
        return -1;
    return sm_source_send(&member->archive->file, fd, size, member->entry.offset + stored_offset,
                          err);
}

static void advise_member(struct sm_source *source, enum sm_advice advice, struct sm_interval range)
{
    const struct sm_zip_source *member = source->state;
    uint64_t offset = member->entry.offset;

    sm_source_advise(&member->archive->file, advice,
                     (struct sm_interval){offset + range.start, offset + range.end});
}

static void close_member(struct sm_source *source)
{
    sm_zip_source_free(source->state);
}

static const struct sm_source_ops zip_member_ops = {
    .find_size = find_member_size,
    .open = open_member,
    .read = read_member,
    .send = send_member,
    .advise = advise_member,
    .verify = verify_range,
    .close = close_member,
};

void sm_source_set_zip_member(struct sm_source *source, struct sm_zip_source *member)
{
    source->ops = &zip_member_ops;
    source->state = member;
    source->is_deflated = member->entry.is_deflated;
}

const struct sm_zip_source *sm_source_get_zip_member(const struct sm_source *source)
{
    return source->ops == &zip_member_ops ? source->state : nullptr;
}
