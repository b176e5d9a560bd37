#include "run/split_files.h"

#include "base/clock.h"
#include "base/io.h"
#include "base/temp_file.h"
#include "common/file_util.h"
#include "output/part_names.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

static int create_root(struct split_files *files, struct sm_error *err)
{
    const char *parent = sm_get_temporary_directory();

    if (files->root)
        return 0;
    SM_AUTO_FREE char *real_parent = realpath(parent, nullptr);
    char *root = real_parent ? format_string("%s/splitmount-XXXXXX", real_parent) : nullptr;

    if (root && mkdtemp(root)) {
        files->root = root;
        return 0;
    }
    sm_error_from_errno(err, parent, "make a directory in it (TMPDIR selects the directory)");
    free(root);
    return -1;
}

/* The access time is set to 0, so that a read changes it. The modification time is the input's, as
 * in a mount, so that a write changes it. */
static int set_times(const struct split *split, int fd, struct timespec *mtime)
{
    struct sm_file_info input = get_file_info(split->plan, get_piece_info(split, 0).file);
    struct timespec times[] = {{}, {.tv_sec = input.mtime_ns / SM_NS_PER_SECOND}};
    struct stat status;

    (void)futimens(fd, times);
    if (fstat(fd, &status) < 0)
        return -1;
    *mtime = status.st_mtim;
    return 0;
}

static int fill_file(struct split_files *files, struct split_file *file, int fd, enum sm_mate mate,
                     enum sm_view_kind kind, struct sm_error *err)
{
    if (send_split(files->split, kind == SM_VIEW_INFO ? SM_ALL : mate, kind,
                   &(struct sm_sink){.fd = fd}, err) == 0)
        return set_times(files->split, fd, &file->mtime) < 0
                   ? sm_fail_errno(err, file->path, "write")
                   : 0;
    if (is_no_space_errno(err->code))
        return sm_fail_in(err, err->code, file->path, "%s (TMPDIR selects the directory)",
                          err->message);
    files->has_read_error = true;
    return -1;
}

/* Writes the view `kind` of `mate` to `path`, which it takes over, and which is null if memory has
 * run out. Returns 0, or -1 with `err` filled. */
static int write_view(struct split_files *files, enum sm_mate mate, enum sm_view_kind kind,
                      char *path, struct sm_error *err)
{
    if (!path || SM_PUSH(files->files, err, (struct split_file){.path = path}) < 0) {
        free(path);
        return sm_fail_memory(err);
    }
    SM_AUTO_FREE char *directory = format_string("%.*s", (int)(basename(path) - path - 1), path);
    int fd = directory && sm_make_directories(directory, S_IRWXU) == 0 ? create_file(AT_FDCWD, path)
                                                                       : -1;

    if (fd < 0)
        return sm_fail_errno(err, path, "create");
    int result = fill_file(files, &files->files.items[files->files.count - 1], fd, mate, kind, err);

    return close(fd) < 0 && result == 0 ? sm_fail_errno(err, path, "write") : result;
}

const char *split_files_write_part(struct split_files *files, enum sm_mate mate,
                                   struct sm_error *err)
{
    enum sm_view_kind kind = files->settings->view;
    const struct run_settings default_names = {.view = kind};
    struct sm_buffer path = {};

    if (create_root(files, err) < 0)
        return nullptr;
    sm_buffer_printf(&path, "%s/", files->root);
    append_part_directory(&default_names, files->split, &path);
    append_part_name(&default_names, files->split, mate, &path);
    if (path.failed)
        sm_buffer_free(&path);
    /* {} and the placeholder of the mate that --mate selects are one file. */
    for (size_t index = 0; path.data && index < files->files.count; index++) {
        if (strcmp(files->files.items[index].path, path.data) == 0) {
            sm_buffer_free(&path);
            return files->files.items[index].path;
        }
    }
    return write_view(files, mate, kind, path.data, err) < 0 ? nullptr : path.data;
}

static int write_views(struct split_files *files, enum sm_mate mate, unsigned view_mask,
                       struct sm_error *err)
{
    for (enum sm_view_kind kind = 0; kind < SM_VIEW_MANIFEST; kind++)
        if (view_mask & 1U << kind &&
            sm_split_has_view(files->split->plan, files->split->position, kind) &&
            write_view(
                files, mate, kind,
                format_string("%s/%s/%s", files->directory, sm_mate_name(mate), sm_view_name(kind)),
                err) < 0)
            return -1;
    return 0;
}

const char *split_files_write_directory(struct split_files *files, unsigned view_mask,
                                        struct sm_error *err)
{
    struct sm_plan_info info = get_plan_info(files->split->plan);
    int result = create_root(files, err);

    if (result == 0 && !(files->directory = format_string("%s/splits/%0*zu", files->root,
                                                          info.index_width, files->split->index)))
        result = sm_fail_memory(err);
    if (result == 0 && info.paired)
        result = write_views(files, SM_ALL, view_mask & 1U << SM_VIEW_INFO, err);
    for (size_t column = 0; result == 0 && column < info.mate_count; column++)
        result = write_views(files, info.mates[column], view_mask, err);
    return result < 0 ? nullptr : files->directory;
}

bool split_files_may_be_read(const struct split_files *files)
{
    struct statvfs filesystem;
    struct stat status;

    for (size_t index = 0; index < files->files.count; index++)
        if (stat(files->files.items[index].path, &status) < 0 || status.st_atime != 0 ||
            status.st_size == 0)
            return true;
    return statvfs(files->root, &filesystem) < 0 || filesystem.f_flag & ST_NOATIME;
}

bool split_files_are_modified(const struct split_files *files)
{
    struct stat status;

    for (size_t index = 0; index < files->files.count; index++) {
        const struct split_file *file = &files->files.items[index];

        if (stat(file->path, &status) < 0 ||
            memcmp(&status.st_mtim, &file->mtime, sizeof file->mtime) != 0)
            return true;
    }
    return false;
}

void split_files_remove(struct split_files *files)
{
    if (files->root)
        (void)remove_tree(AT_FDCWD, files->root);
    split_files_keep(files);
}

void split_files_keep(struct split_files *files)
{
    for (size_t index = 0; index < files->files.count; index++)
        free(files->files.items[index].path);
    free(files->files.items);
    free(files->directory);
    free(files->root);
    *files = (struct split_files){.settings = files->settings, .split = files->split};
}
