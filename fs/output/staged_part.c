#include "output/staged_part.h"

#include "base/writer.h"
#include "common/file_util.h"
#include "output/inventory.h"
#include "output/part_extension.h"
#include "output/staged_suffix.h"

#include "splitmount_output.h"

#include <sys/stat.h>
#include <unistd.h>

/* The staged stdout's name while the command runs. Names that start with a dot are not
 * published. */
#define OUTPUT_NAME ".output"

enum { COPY_BYTES = 64 << 10 };

static int fail_to_write(const struct staged_part *part, const char *name, struct sm_error *err)
{
    int code = errno;

    return sm_fail_in(err, EIO, part->directory->path, "cannot write %s: %s", SM_ESCAPED(name),
                      strerror(code));
}

static bool take_spare_directory(struct staged_part *part)
{
    int fd = part->directory->storage->staging_fd;
    bool is_taken = part->spare_name[0] && renameat(fd, part->spare_name, fd, part->name) == 0;

    part->spare_name[0] = '\0';
    return is_taken;
}

static int create_staging_entry(struct staged_part *part)
{
    const struct directory *directory = part->directory;

    if (make_unique_name(part->name, sizeof part->name,
                         ENTRY_NAME(directory, PART_PREFIX, part->split->index)) < 0)
        return -1;
    if (!directory->has_done_markers)
        return part->fd = create_file(directory->storage->staging_fd, part->name);
    if (directory->private_path && mkdirat(directory->private_fd, part->name, ACCESSPERMS) < 0)
        return -1;
    if (!take_spare_directory(part) &&
        mkdirat(directory->storage->staging_fd, part->name, ACCESSPERMS) < 0)
        return -1;
    part->staging_fd = open_directory(directory->storage->staging_fd, part->name);
    if (part->staging_fd < 0 || !directory->settings->command)
        return part->staging_fd;
    return part->fd = create_file(part->staging_fd, OUTPUT_NAME);
}

int staged_part_open(struct staged_part *part, const struct directory *directory,
                     const struct split *split, struct sm_error *err)
{
    struct staged_part opened = {directory, split, .fd = -1, .staging_fd = -1};

    memcpy(opened.recorded_extension, part->recorded_extension, EXTENSION_BYTES);
    memcpy(opened.spare_name, part->spare_name, ENTRY_NAME_BYTES);
    *part = opened;
    (void)directory_format_entry_name(directory, DONE_MARKER_PREFIX, split->index,
                                      part->marker_name);
    append_part_name(directory->settings, split, SM_ALL, &part->part_name);
    if (sm_buffer_check(&part->part_name, err) < 0)
        return -1;
    if (create_staging_entry(part) < 0)
        return fail_to_write(part, part->part_name.data, err);
    if (directory->has_done_markers)
        sm_buffer_printf(&part->path, "%s/%s",
                         directory->private_path ? directory->private_path
                                                 : directory->storage->staging_path,
                         part->name);
    return sm_buffer_check(&part->path, err);
}

static int write_output(void *context, struct sm_bytes bytes, struct sm_error *err)
{
    const struct staged_part *part = context;

    return sm_write_all(part->fd, bytes.data, bytes.size) < 0
               ? fail_to_write(part, part->part_name.data, err)
               : 0;
}

/* Reads at least `min_size` bytes, unless the output ends first. */
static ssize_t read_output(const struct staged_part *part, int fd, char buffer[COPY_BYTES],
                           size_t min_size, struct sm_error *err)
{
    size_t size = 0;

    for (ssize_t count = 1; count > 0 && size < min_size; size += (size_t)count) {
        count = read(fd, buffer + size, COPY_BYTES - size);
        if (count < 0)
            return fail_to_write(part, part->part_name.data, err);
    }
    return (ssize_t)size;
}

/* With {#out}, the command's own files may have that name. */
static int add_default_extension(struct staged_part *part, struct sm_bytes head,
                                 struct sm_error *err)
{
    const struct directory *directory = part->directory;

    if (directory->settings->name || directory->settings->job_version < 3 ||
        directory->has_output_prefix)
        return 0;
    struct sm_bytes extension = detect_output_extension(part->split, head);

    sm_buffer_printf(&part->part_name, "%.*s", (int)extension.size, extension.data);
    (void)snprintf(part->extension, sizeof part->extension, "%.*s", (int)extension.size,
                   extension.data);
    return sm_buffer_check(&part->part_name, err);
}

int staged_part_collect(struct staged_part *part, int fd, struct sm_error *err)
{
    struct sm_writer writer = {write_output, part};
    struct sm_compressor *compressor = nullptr;
    char buffer[COPY_BYTES];
    const char *codec = nullptr;
    ssize_t size = read_output(part, fd, buffer, OUTPUT_HEAD_BYTES, err);

    if (size < 0)
        return -1;
    struct sm_bytes head = {buffer, MIN((size_t)size, OUTPUT_HEAD_BYTES)};

    if (add_default_extension(part, head, err) < 0)
        return -1;
    (void)check_output_extension(part->directory->settings, head, &codec, &part->extension_error);
    /* With {#out}, an empty standard output makes no part. */
    if (codec && (size > 0 || !part->directory->has_output_prefix)) {
        if (!(compressor = sm_compressor_open(codec, writer, err)))
            return -1;
        writer = sm_compressor_input(compressor);
    }
    while (size > 0)
        size = sm_write(writer, (struct sm_bytes){buffer, (size_t)size}, err) < 0
                   ? -1
                   : read_output(part, fd, buffer, 1, err);
    int result = size == 0 && compressor ? sm_compressor_finish(compressor, err) : (int)size;

    sm_compressor_close(compressor);
    return result;
}

/* Returns true if `split` has input with unverified checksums. Reordering reads the whole input
 * first, which verifies them. */
static bool has_checksums(const struct split *split)
{
    if (get_plan_info(split->plan).is_reordered)
        return false;
    for (struct piece_iterator pieces = {.split = *split}; next_piece(&pieces);) {
        struct sm_file_info file = get_file_info(split->plan, pieces.piece.file);

        if (file.codec || file.member)
            return true;
    }
    return false;
}

static int record_unchecked_split(const struct staged_part *part, struct sm_error *err)
{
    const struct directory *directory = part->directory;
    size_t index = part->split->index;
    SM_AUTO_FREE char *description =
        sm_split_describe(part->split->plan, part->split->position, err);

    if (!description ||
        directory_store(directory, index, ENTRY_NAME(directory, UNCHECKED_PREFIX, index),
                        sm_bytes_of(description), err) < 0)
        return -1;
    return directory->storage->sync(directory->storage, STATE_DIRECTORY, err);
}

/* A file that is about to be uploaded need not reach the local disk, and a batch syncs its own. */
static int sync_output(const struct staged_part *part)
{
    const struct storage *storage = part->directory->storage;

    return storage->is_remote || storage->is_batched ? 0 : fdatasync(part->fd);
}

static int record_extension(struct staged_part *part, struct sm_error *err)
{
    struct storage *storage = part->directory->storage;
    char name[ENTRY_NAME_BYTES];

    if (!part->extension[0] || strcmp(part->extension, part->recorded_extension) == 0)
        return 0;
    (void)snprintf(name, sizeof name, EXTENSION_PREFIX "%s", part->extension + 1);
    if (directory_store(part->directory, part->split->index, name, sm_bytes_of(""), err) < 0 ||
        storage->sync(storage, STATE_DIRECTORY, err) < 0)
        return -1;
    memcpy(part->recorded_extension, part->extension, sizeof part->extension);
    return 0;
}

static int publish_file(struct staged_part *part, struct sm_error *err)
{
    struct storage *storage = part->directory->storage;

    if (record_extension(part, err) < 0)
        return -1;
    if (sync_output(part) < 0)
        return fail_to_write(part, part->part_name.data, err);
    return storage->commit_file(storage, storage->staging_fd, part->name, part->part_name.data,
                                err);
}

static int rename_output(const struct staged_part *part, bool keeps_empty, struct sm_error *err)
{
    const char *part_name = part->part_name.data;
    SM_AUTO_FREE struct sm_buffer staged_name = {};

    if (part->fd < 0 || (!keeps_empty && lseek(part->fd, 0, SEEK_CUR) == 0))
        return 0;
    sm_buffer_printf(&staged_name, "%s%s", part_name, get_staged_suffix(part->directory->settings));
    if (sm_buffer_check(&staged_name, err) < 0)
        return -1;
    if (entry_exists(part->staging_fd, staged_name.data))
        return sm_fail_in(err, EEXIST, part->directory->path,
                          "both {#out} and what the command prints would be %s; add to {#out}, as "
                          "in {#out}.txt",
                          SM_ESCAPED(part_name));
    if (sync_output(part) < 0 ||
        renameat(part->staging_fd, OUTPUT_NAME, part->staging_fd, staged_name.data) < 0)
        return fail_to_write(part, part_name, err);
    return 0;
}

/* Lists the files to publish in the directory `directory_fd`. */
static int list_staged_files(const struct staged_part *part, int directory_fd,
                             sm_string_list *names, struct sm_error *err)
{
    DIR *listing = open_listing(directory_fd, ".");
    int result = 0;

    for (const char *name; result == 0 && (name = read_entry(listing));)
        if (name[0] != '.' && strcmp(name, SUCCESS_NAME) != 0)
            result = sm_string_list_add(names, name, err);
    if (close_listing(listing) < 0 && result == 0)
        result = fail_to_write(part, part->part_name.data, err);
    return result;
}

/* Copies the files of {#out} from the private directory to the staging directory. */
static int import_private_files(const struct staged_part *part, struct sm_error *err)
{
    SM_CLEANUP(sm_string_list_free) sm_string_list names = {};
    SM_AUTO_CLOSE int fd = open_directory(part->directory->private_fd, part->name);

    if (fd < 0)
        return fail_to_write(part, part->part_name.data, err);
    if (list_staged_files(part, fd, &names, err) < 0)
        return -1;
    for (size_t number = 0; number < names.count; number++)
        if (copy_with_staged_suffix(fd, names.items[number], part->staging_fd,
                                    part->directory->storage->is_remote) < 0)
            return fail_to_write(part, names.items[number], err);
    return 0;
}

/* Commits the staged files `names` to the split's directory, or makes them pending. */
static int commit_files(const struct staged_part *part, const sm_string_list *names,
                        struct sm_error *err)
{
    struct storage *storage = part->directory->storage;

    for (size_t number = 0; number < names->count; number++) {
        SM_AUTO_FREE struct sm_buffer path = {};

        if (part->directory->is_replacing) {
            sm_buffer_printf(&path, "%s", NUMBERED_NAME(part->marker_name, number));
        } else {
            append_part_directory(part->directory->settings, part->split, &path);
            sm_buffer_printf(&path, "%s", names->items[number]);
        }
        if (sm_buffer_check(&path, err) < 0 ||
            storage->commit_file(storage, part->staging_fd, names->items[number], path.data, err) <
                0)
            return -1;
    }
    return 0;
}

static int format_done_marker(const struct staged_part *part, const sm_string_list *names,
                              struct sm_buffer *out, struct sm_error *err)
{
    size_t suffix_size = strlen(get_staged_suffix(part->directory->settings));

    append_part_directory(part->directory->settings, part->split, out);
    sm_buffer_printf(out, "/");
    for (size_t number = 0; number < names->count; number++)
        sm_buffer_printf(out, "%.*s/", (int)(strlen(names->items[number]) - suffix_size),
                         names->items[number]);
    return sm_buffer_check(out, err);
}

static int publish_directory(const struct staged_part *part, struct sm_error *err)
{
    const struct directory *directory = part->directory;
    SM_AUTO_FREE struct sm_buffer done_marker = {};
    SM_CLEANUP(sm_string_list_free) sm_string_list names = {};

    if (list_staged_files(part, part->staging_fd, &names, err) < 0)
        return -1;
    for (size_t number = 0; number < names.count; number++)
        if (!directory->storage->is_remote && sync_tree(part->staging_fd, names.items[number]) < 0)
            return fail_to_write(part, names.items[number], err);
    if (format_done_marker(part, &names, &done_marker, err) < 0)
        return -1;
    /* If another process committed the split, it may have partly removed this staging directory.
     * The remaining files must not replace the committed ones. */
    if (directory_is_committed(directory, part->split->index))
        return 0;
    if (directory->has_output_prefix && !directory->is_replacing &&
        directory->settings->job_version >= 3 &&
        record_staged_contents(directory, part->split->index, part->path.data,
                               get_marker_directory(done_marker.data), err) < 0)
        return -1;
    if (commit_files(part, &names, err) < 0)
        return -1;
    /* The done marker is written last, so a split that is killed between renames is redone. */
    return directory_store(directory, part->split->index, part->marker_name,
                           sm_bytes_of(done_marker.data), err);
}

int staged_part_publish(struct staged_part *part, bool is_skipped, struct sm_error *err)
{
    const struct directory *directory = part->directory;
    bool keeps_empty = !is_skipped && !directory->has_output_prefix;

    if (part->extension_error.code)
        return sm_fail_with(err, &part->extension_error);
    int result = !directory->is_replacing && has_checksums(part->split)
                     ? record_unchecked_split(part, err)
                     : 0;

    if (result == 0 && directory->private_path)
        result = import_private_files(part, err);
    if (result == 0 && !directory->has_done_markers)
        result = publish_file(part, err);
    else if (result == 0)
        result = rename_output(part, keeps_empty, err) < 0 ? -1 : publish_directory(part, err);
    /* A commit is cancelled only because the run is stopping, which has its own error. */
    if (result == 0 || err->code == ECANCELED)
        return 0;
    return directory_check_commit_error(directory, part->split->index, err);
}

void staged_part_close(struct staged_part *part)
{
    close_if_open(&part->fd);
    close_if_open(&part->staging_fd);
    if (part->name[0])
        (void)remove_tree(part->directory->storage->staging_fd, part->name);
    if (part->name[0] && part->directory->private_path)
        (void)remove_tree(part->directory->private_fd, part->name);
    sm_buffer_free(&part->part_name);
    sm_buffer_free(&part->path);
}

int staged_part_detach(struct staged_part *part, struct sm_buffer *done_marker,
                       struct sm_error *err)
{
    SM_CLEANUP(sm_string_list_free) sm_string_list names = {};

    if (rename_output(part, true, err) < 0 ||
        list_staged_files(part, part->staging_fd, &names, err) < 0)
        return -1;
    for (size_t number = 0; number < names.count; number++)
        if (renameat(part->staging_fd, names.items[number], part->directory->storage->staging_fd,
                     NUMBERED_NAME(part->name, number)) < 0)
            return fail_to_write(part, names.items[number], err);
    memcpy(part->spare_name, part->name, ENTRY_NAME_BYTES);
    part->name[0] = '\0';
    return format_done_marker(part, &names, done_marker, err);
}
