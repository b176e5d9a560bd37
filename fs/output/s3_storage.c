/* The storage back end for a prefix in S3. Files are staged in a private local directory and
 * committed by upload, which is atomic for each object. Reads and listings are assumed to be
 * strongly consistent, as S3's are. */
#include "base/io.h"
#include "base/temp_file.h"
#include "base/writer.h"
#include "common/file_util.h"
#include "output/staging_directory.h"
#include "output/storage.h"
#include "splitmount_store.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

/* S3 allows 1,024 bytes in a key, so the server rejects a URL that was truncated to this size. */
enum { URL_BYTES = 2048, REQUEST_CONCURRENCY = 32 };

struct s3_storage {
    struct storage storage;
    struct sm_store *store;
    const char *separator; /* what `storage.path` lacks of a trailing slash */
};

static struct sm_store *get_store(const struct storage *storage)
{
    return ((const struct s3_storage *)storage)->store;
}

#define OBJECT_URL(storage, name) format_url(storage, name, (char[URL_BYTES]){})

/* A URL that is truncated still has a key above the limit of 1,024 bytes, which S3 rejects. */
static const char *format_url(const struct storage *storage, const char *name, char url[URL_BYTES])
{
    const char *separator = ((const struct s3_storage *)storage)->separator;

    return snprintf(url, URL_BYTES, "%s%s%s", storage->path, separator, name) < 0 ? "" : url;
}

static int create_if_absent(struct storage *storage, struct sm_bytes job, struct sm_error *err)
{
    return sm_store_put_if_absent(get_store(storage), OBJECT_URL(storage, STATE_PREFIX JOB_NAME),
                                  job, err);
}

static int open_staging(struct storage *storage, struct sm_error *err)
{
    storage->staging_fd = staging_directory_create(&storage->staging_path, err);
    return MIN(storage->staging_fd, 0);
}

static int put_object(struct storage *storage, const char *name, struct sm_bytes bytes,
                      const char *, struct sm_error *err)
{
    return sm_store_put(get_store(storage), OBJECT_URL(storage, name), bytes, err);
}

static int append_to_buffer(void *buffer, struct sm_bytes bytes, struct sm_error *err)
{
    sm_buffer_add(buffer, bytes.data, bytes.size);
    return sm_buffer_check(buffer, err);
}

static int get_object(struct storage *storage, const char *name, struct sm_buffer *out,
                      struct sm_error *err)
{
    int is_found = sm_store_get(get_store(storage), OBJECT_URL(storage, name),
                                (struct sm_writer){append_to_buffer, out}, err);

    sm_buffer_printf(out, "%s", "");
    return is_found > 0 && sm_buffer_check(out, err) < 0 ? -1 : is_found;
}

/* Downloads the object to an unlinked temporary file. */
static int open_object(struct storage *storage, const char *name, struct sm_error *err)
{
    const char *url = OBJECT_URL(storage, name);
    const char *directory = sm_get_temporary_directory();
    struct sm_sink file = {.fd = sm_temp_file_open(directory)};

    if (file.fd < 0)
        return sm_fail_errno(err, directory, "create a temporary file there (see $TMPDIR)");
    int is_found = sm_store_get(get_store(storage), url, sm_sink_get_writer(&file), err);

    if (is_found == 0)
        sm_error_set(err, ENOENT, url, "is missing");
    if (is_found <= 0)
        close_if_open(&file.fd);
    else
        (void)lseek(file.fd, 0, SEEK_SET);
    return file.fd;
}

static int find_object(struct storage *storage, const char *name, struct sm_error *err)
{
    return sm_store_get_size(get_store(storage), OBJECT_URL(storage, name), nullptr, err);
}

struct listing {
    const char *prefix;
    storage_visitor *visit;
    void *context;
    int result; /* of the last call to `visit` */
};

static int visit_key(void *context, const char *suffix, struct sm_error *err)
{
    struct listing *listing = context;
    size_t size = strlen(suffix);
    char name[URL_BYTES];

    (void)snprintf(name, sizeof name, "%s%.*s", listing->prefix,
                   (int)(size - (size && suffix[size - 1] == '/')), suffix);
    return listing->result = listing->visit(listing->context, name, err);
}

static int list_keys(struct storage *storage, struct listing listing, bool is_recursive,
                     struct sm_error *err)
{
    return sm_store_list(get_store(storage), OBJECT_URL(storage, listing.prefix), is_recursive,
                         visit_key, &listing, err) < 0
               ? -1
               : listing.result;
}

static int list_entries(struct storage *storage, const char *prefix, storage_visitor *visit,
                        void *context, struct sm_error *err)
{
    return list_keys(storage, (struct listing){prefix, visit, context, 0}, false, err);
}

static int list_all_objects(struct storage *storage, storage_visitor *visit, void *context,
                            struct sm_error *err)
{
    return list_keys(storage, (struct listing){"", visit, context, 0}, true, err);
}

static int remove_object(void *storage, const char *name, struct sm_error *err)
{
    return sm_store_remove(get_store(storage), OBJECT_URL(storage, name), err);
}

/* Calls `visit` for each object below the directory `name`. */
static int visit_objects_below(struct storage *storage, const char *name, storage_visitor *visit,
                               void *context, struct sm_error *err)
{
    char prefix[URL_BYTES + 1];

    (void)snprintf(prefix, sizeof prefix, "%s/", name);
    return list_keys(storage, (struct listing){prefix, visit, context, 0}, true, err);
}

static int remove_entry(struct storage *storage, const char *name, bool is_recursive,
                        struct sm_error *err)
{
    if (remove_object(storage, name, err) < 0)
        return -1;
    return is_recursive ? visit_objects_below(storage, name, remove_object, storage, err) : 0;
}

struct staged_directory {
    struct storage *storage;
    int fd;
    size_t prefix_size; /* of its name in `storage`, with a slash */
};

/* Removes the object `name`, unless the upload of the directory will replace it. */
static int remove_stale_object(void *context, const char *name, struct sm_error *err)
{
    const struct staged_directory *directory = context;
    struct stat status;

    if (fstatat(directory->fd, name + directory->prefix_size, &status, 0) == 0 &&
        S_ISREG(status.st_mode))
        return 0;
    return remove_object(directory->storage, name, err);
}

static int upload_tree(struct storage *storage, int parent_fd, const char *staged_name,
                       const char *name, struct sm_error *err);

/* Replaces the objects below `name`, which a killed attempt may have left, with the directory
 * `fd`. A concurrent attempt may have committed them, so those in `fd` are never removed. */
static int upload_directory(struct storage *storage, int fd, const char *name, struct sm_error *err)
{
    struct staged_directory directory = {storage, fd, strlen(name) + 1};

    if (visit_objects_below(storage, name, remove_stale_object, &directory, err) < 0)
        return -1;
    DIR *listing = open_listing(fd, ".");
    char child[URL_BYTES];
    bool is_empty = true;
    int result = 0;

    for (const char *entry; result == 0 && (entry = read_entry(listing));) {
        is_empty = false;
        (void)snprintf(child, sizeof child, "%s/%s", name, entry);
        result = upload_tree(storage, fd, entry, child, err);
    }
    if (close_listing(listing) < 0 && result == 0)
        return sm_fail_errno(err, OBJECT_URL(storage, name), "list the directory to upload");
    if (!is_empty)
        return result;
    (void)snprintf(child, sizeof child, "%s/" EMPTY_DIRECTORY_NAME, name);
    return put_object(storage, child, sm_bytes_of(""), nullptr, err);
}

/* A symbolic link to a regular file is uploaded as that file. */
static int upload_tree(struct storage *storage, int parent_fd, const char *staged_name,
                       const char *name, struct sm_error *err)
{
    struct stat status;
    struct stat link_status;
    const char *url = OBJECT_URL(storage, name);
    SM_AUTO_CLOSE int fd = openat(parent_fd, staged_name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

    if (fd < 0 || fstat(fd, &status) < 0 ||
        fstatat(parent_fd, staged_name, &link_status, AT_SYMLINK_NOFOLLOW) < 0)
        return sm_fail_errno(err, url, "open the file to upload");
    if (S_ISREG(status.st_mode))
        return sm_store_upload(get_store(storage), url, fd, err);
    if (S_ISDIR(link_status.st_mode))
        return upload_directory(storage, fd, name, err);
    return sm_fail_in(err, EINVAL, url, "only files and directories can be uploaded");
}

static int remove_leaf(struct storage *storage, const char *name, struct sm_error *err)
{
    return remove_object(storage, name, err);
}

/* An object that is too large for the server to copy in one request is uploaded again. */
static int move_object(struct storage *storage, const char *from, const char *to,
                       struct sm_error *err)
{
    const char *url = OBJECT_URL(storage, to);
    int result = sm_store_copy(get_store(storage), OBJECT_URL(storage, from), url, err);

    if (result < 0 && err->code == EFBIG) {
        SM_AUTO_CLOSE int fd = open_object(storage, from, err);

        result = fd < 0 || sm_store_upload(get_store(storage), url, fd, err) < 0 ? -1 : 1;
    }
    return result > 0 && remove_object(storage, from, err) < 0 ? -1 : result;
}

/* A request that has succeeded is durable. */
static int sync_nothing(struct storage *, const char *, struct sm_error *)
{
    return 0;
}

static void cancel_uploads(struct storage *storage)
{
    sm_store_cancel_uploads(get_store(storage));
}

static void close_storage(struct storage *storage)
{
    if (storage->staging_fd >= 0)
        (void)remove_tree(AT_FDCWD, storage->staging_path);
    close_if_open(&storage->staging_fd);
    sm_store_close(get_store(storage));
    free(storage->staging_path);
    free(storage);
}

struct storage *s3_storage_open(const char *path, enum storage_mode mode, struct sm_error *err)
{
    struct s3_storage *s3 = sm_new(1, sizeof *s3, err);

    if (!s3)
        return nullptr;
    s3->storage = (struct storage){.path = path,
                                   .is_remote = true,
                                   .request_concurrency = REQUEST_CONCURRENCY,
                                   .staging_fd = -1,
                                   .create_if_absent = create_if_absent,
                                   .open_staging = open_staging,
                                   .commit_file = upload_tree,
                                   .put = put_object,
                                   .get = get_object,
                                   .open_file = open_object,
                                   .exists = find_object,
                                   .list = list_entries,
                                   .remove = remove_entry,
                                   .sync = sync_nothing,
                                   .close = close_storage,
                                   .list_all = list_all_objects,
                                   .remove_leaf = remove_leaf,
                                   .move_leaf = move_object,
                                   .cancel_commits = cancel_uploads};
    s3->separator = path[strlen(path) - 1] == '/' ? "" : "/";
    s3->store = sm_store_open(mode == STORAGE_READ_ANONYMOUSLY, err);
    if (s3->store)
        return &s3->storage;
    free(s3);
    return nullptr;
}
