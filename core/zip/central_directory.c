/* libzip reads the archive through its sm_source, so change detection covers the directory as well
 * as the members. libzip has no function that returns a member's data offset, so this module has it
 * read the member's first stored byte and records the offset of that read. A wrong offset would
 * fail the member's CRC. */
#include "zip/central_directory.h"

#include "codec/endian.h"
#include "zip/concatenation.h"
#include "zip/libzip_loader.h"

#include <sys/stat.h>

/* libzip reads a few bytes at a time. */
constexpr size_t WINDOW_SIZE = 4 * SM_KIB;

#define MEMBER_SIGNATURE "PK\3\4"
#define END_SIGNATURE "PK\5\6"
#define END64_SIGNATURE "PK\6\6"
#define LOCATOR_SIGNATURE "PK\6\7"
#define MACOS_DIRECTORY "__MACOSX/"

enum {
    SIGNATURE_SIZE = 4,
    END64_SIZE = 56,
    END64_COUNT_OFFSET = 32,
    DOS_DIRECTORY = 0x10,
    /* A directory on Windows may have a name of 255 UTF-16 units. */
    MAX_COMPONENT_SIZE = 3 * 255,
    MAX_NAME_SIZE = 2048,
};

struct sm_zip_reader {
    struct sm_libzip functions;
    zip_t *directory;
    struct sm_source *file;
    uint64_t position;
    struct sm_interval last_read;
    struct sm_error read_error; /* from sm_source_read; its code is 0 if no read failed */
    struct sm_interval in_window;
    char window[WINDOW_SIZE];
};

static zip_int64_t handle_read(struct sm_zip_reader *reader, void *buf, uint64_t size)
{
    uint64_t file_size = reader->file->identity.size;
    uint64_t start = reader->position;
    struct sm_interval *window = &reader->in_window;

    size = MIN(size, file_size - start);
    if (size > WINDOW_SIZE) {
        if (sm_source_read(reader->file, buf, size, start, &reader->read_error) < 0)
            return -1;
    } else if (size) {
        if (start < window->start || start + size > window->end) {
            uint64_t filled = MIN(WINDOW_SIZE, file_size - start);
            *window = (struct sm_interval){start, start};
            if (sm_source_read(reader->file, reader->window, filled, start, &reader->read_error) <
                0)
                return -1;
            window->end += filled;
        }
        memcpy(buf, reader->window + (start - window->start), size);
    }
    reader->position += size;
    reader->last_read = (struct sm_interval){start, reader->position};
    return (zip_int64_t)size;
}

static zip_int64_t handle_source_command(void *context, void *data, zip_uint64_t size,
                                         zip_source_cmd_t command)
{
    struct sm_zip_reader *reader = context;
    uint64_t file_size = reader->file->identity.size;
    zip_int64_t position = 0;
    zip_stat_t *status = data;

    switch (command) {
    case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_SEEKABLE;
    case ZIP_SOURCE_STAT:
        reader->functions.stat_init(status);
        status->size = file_size;
        status->valid = ZIP_STAT_SIZE;
        return sizeof *status;
    case ZIP_SOURCE_READ:
        return handle_read(reader, data, size);
    case ZIP_SOURCE_SEEK:
        position = reader->functions.source_seek_compute_offset(reader->position, file_size, data,
                                                                size, nullptr);
        reader->position = position < 0 ? reader->position : (uint64_t)position;
        return MIN(position, 0);
    case ZIP_SOURCE_TELL:
        return (zip_int64_t)reader->position;
    case ZIP_SOURCE_ERROR:
        memcpy(data, (int[2]){ZIP_ER_INCONS, 0}, sizeof(int[2]));
        return sizeof(int[2]);
    default:
        return 0;
    }
}

/* Returns -1 with EBADMSG, or with the read error if a read failed, which is then the cause. */
static int fail_corrupt(const struct sm_zip_reader *reader, const char *path, uint64_t offset,
                        const char *cause, struct sm_error *err)
{
    if (reader->read_error.code)
        return sm_fail_with(err, &reader->read_error);
    return sm_fail_in(err, EBADMSG, path, "at byte %" PRIu64 " of the zip: %s", offset, cause);
}

static int check_member_count(const char *path, uint64_t count, struct sm_error *err)
{
    if (count <= SM_ZIP_MAX_MEMBERS)
        return 0;
    return sm_fail_in(err, E2BIG, path,
                      "the zip has %" PRIu64 " members, and the limit is %d; unpack it, or give "
                      "--format whole",
                      count, SM_ZIP_MAX_MEMBERS);
}

/* Returns the entry count of the ZIP64 end record, or 0. It is checked before libzip allocates
 * memory for the entries. */
static uint64_t get_zip64_entry_count(const struct sm_head_tail *ends)
{
    const char *locator = memmem(ends->tail, ends->tail_size, LOCATOR_SIGNATURE, SIGNATURE_SIZE);

    if (!locator || locator - ends->tail < END64_SIZE ||
        memcmp(locator - END64_SIZE, END64_SIGNATURE, SIGNATURE_SIZE) != 0)
        return 0;
    return sm_load_little_endian_64(locator - END64_SIZE + END64_COUNT_OFFSET, 8);
}

static bool has_signature(const struct sm_head_tail *ends, const char *signature)
{
    return ends->head_size >= SIGNATURE_SIZE && memcmp(ends->head, signature, SIGNATURE_SIZE) == 0;
}

/* Returns the number of entries, or -1. */
static int64_t read_directory(struct sm_zip_reader *reader, struct sm_error *err)
{
    const struct sm_libzip *functions = &reader->functions;
    const char *path = reader->file->path;
    zip_error_t error = {};
    struct sm_head_tail ends;

    if (sm_source_read_head_tail(reader->file, &ends, err) < 0 ||
        check_member_count(path, get_zip64_entry_count(&ends), err) < 0 ||
        sm_zip_check_concatenation(reader->file, err) < 0)
        return -1;
    zip_source_t *source = functions->source_function_create(handle_source_command, reader, &error);
    reader->directory = source ? functions->open_from_source(source, ZIP_RDONLY, &error) : nullptr;
    if (!reader->directory)
        functions->source_free(source);
    int64_t count = reader->directory ? functions->get_num_entries(reader->directory, 0) : 0;

    /* A truncated zip may end with a member that is itself an empty zip. */
    if (!reader->read_error.code && reader->directory &&
        (count || has_signature(&ends, END_SIGNATURE)))
        return check_member_count(path, (uint64_t)count, err) < 0 ? -1 : count;
    if (error.zip_err == ZIP_ER_MEMORY)
        return sm_fail_memory(err);
    if (error.zip_err == ZIP_ER_MULTIDISK)
        return sm_fail_in(
            err, SM_UNSUPPORTED, path,
            "the zip is in several volumes; join them with zip -s 0 ZIP --out NEW.zip");
    if (!has_signature(&ends, MEMBER_SIGNATURE) && !has_signature(&ends, END_SIGNATURE))
        return fail_corrupt(reader, path, 0,
                            "it does not start as one; zip -A repairs a self-extracting zip, and "
                            "--format whole takes any file",
                            err);
    return fail_corrupt(reader, path, reader->position,
                        "its directory is missing or corrupt, as in a truncated download", err);
}

static int add_member(struct sm_zip *zip, uint32_t index, struct sm_error *err)
{
    struct sm_zip_reader *reader = zip->reader;
    zip_stat_t status;
    zip_uint8_t system = 0;
    zip_uint32_t attributes = 0;

    if (reader->functions.stat_index(reader->directory, index, 0, &status) < 0 ||
        reader->functions.file_get_external_attributes(reader->directory, index, 0, &system,
                                                       &attributes) < 0)
        return sm_fail_memory(err);
    bool is_unix = system == ZIP_OPSYS_UNIX || system == ZIP_OPSYS_OS_X;
    mode_t mode = is_unix ? attributes >> 16 : 0;
    bool is_directory = sm_match_extension(sm_bytes_of(status.name), is_unix ? "/" : "/ \\") ||
                        S_ISDIR(mode) || (!is_unix && attributes & DOS_DIRECTORY);
    if (is_directory && !status.size)
        return 0;

    char *name = sm_zip_sanitize_name(status.name, !is_unix, "unnamed", err);
    if (!name)
        return -1;
    bool is_kept = strncmp(name, MACOS_DIRECTORY, strlen(MACOS_DIRECTORY)) != 0 &&
                   !strstr(name, "/" MACOS_DIRECTORY);
    struct sm_zip_member member = {name, index, S_ISLNK(mode), false};
    int result = is_kept ? SM_PUSH(zip->members, err, member) : 0;
    if (!is_kept || result < 0)
        free(name);
    return result;
}

int sm_zip_open(struct sm_zip *zip, struct sm_archive *archive,
                struct sm_descriptor_cache *descriptors, struct sm_error *err)
{
    const char *path = archive->file.path;

    zip->archive = archive;
    if (!(zip->reader = sm_new(1, sizeof *zip->reader, err)) ||
        sm_archive_open(zip->archive, descriptors, false, err) < 0 ||
        sm_libzip_load(&zip->reader->functions, path, err) < 0)
        return -1;
    zip->reader->file = &zip->archive->file;
    int64_t count = read_directory(zip->reader, err);
    for (uint32_t index = 0; index < count; index++)
        if (add_member(zip, index, err) < 0)
            return -1;
    return count < 0 ? -1 : sm_zip_sort_names(&zip->members, path, err);
}

void sm_zip_close(struct sm_zip *zip)
{
    if (zip->reader && zip->reader->directory)
        zip->reader->functions.discard(zip->reader->directory);
    free(zip->reader);
    for (size_t i = 0; i < zip->members.count; i++)
        free(zip->members.items[i].name);
    free(zip->members.items);
    sm_archive_release(zip->archive);
    *zip = (struct sm_zip){};
}

static bool is_name_too_long(const char *name)
{
    for (const char *component = name; *component; component += *component == '/') {
        size_t size = strcspn(component, "/");
        if (size > MAX_COMPONENT_SIZE)
            return true;
        component += size;
    }
    return strlen(name) > MAX_NAME_SIZE;
}

static const char *get_method_name(unsigned method)
{
    static const char *const names[] = {[9] = "Deflate64", [12] = "bzip2", [14] = "LZMA",
                                        [93] = "zstd",     [95] = "xz",    [98] = "PPMd"};

    return method < SM_COUNT(names) && names[method] ? names[method] : "unknown";
}

static int check_supported(const zip_stat_t *status, const char *name, const char *path,
                           struct sm_error *err)
{
    if (is_name_too_long(name))
        return sm_fail_in(err, ENAMETOOLONG, path, "the member's name is too long for a file's");
    if (status->encryption_method != ZIP_EM_NONE)
        return sm_fail_in(err, SM_UNSUPPORTED, path,
                          "the member is encrypted; unpack it first, with 7z x and its password");
    if (status->comp_method != ZIP_CM_STORE && status->comp_method != ZIP_CM_DEFLATE)
        return sm_fail_in(err, SM_UNSUPPORTED, path,
                          "the member is packed by method %u (%s), and only stored and deflated "
                          "ones are read in place; unpack it first, with 7z x",
                          status->comp_method, get_method_name(status->comp_method));
    return 0;
}

static bool find_data_offset(struct sm_zip_reader *reader, uint32_t index, uint64_t *offset)
{
    zip_file_t *file = reader->functions.fopen_index(reader->directory, index, ZIP_FL_COMPRESSED);
    bool is_found = file && reader->functions.fread(file, &(char){}, 1) == 1 &&
                    reader->last_read.end - reader->last_read.start == 1;

    *offset = is_found ? reader->last_read.start : reader->position;
    if (file)
        (void)reader->functions.fclose(file);
    return is_found;
}

static int read_entry(struct sm_zip_reader *reader, const struct sm_zip_member *member,
                      const char *path, struct sm_zip_entry *entry, struct sm_error *err)
{
    uint64_t file_size = reader->file->identity.size;
    zip_stat_t status;

    if (reader->functions.stat_index(reader->directory, member->index, 0, &status) < 0)
        return sm_fail_memory(err);
    if (check_supported(&status, member->name, path, err) < 0)
        return -1;
    /* Some writers call an empty member deflated, and store nothing. */
    *entry = (struct sm_zip_entry){0, status.comp_size, status.size, status.crc,
                                   status.comp_method == ZIP_CM_DEFLATE && status.comp_size};
    if (entry->size && (!find_data_offset(reader, member->index, &entry->offset) ||
                        entry->size > file_size - entry->offset))
        return fail_corrupt(reader, path, entry->offset, "the member runs past the end", err);
    if (!entry->is_deflated && entry->size != entry->decoded_size)
        return fail_corrupt(reader, path, entry->offset,
                            "the member is not compressed, yet its two sizes differ", err);
    return 0;
}

struct sm_zip_source *sm_zip_open_member(struct sm_zip *zip, const struct sm_zip_member *member,
                                         const char *path, struct sm_error *err)
{
    struct sm_zip_entry entry;

    if (read_entry(zip->reader, member, path, &entry, err) < 0)
        return nullptr;
    return sm_zip_source_new(zip->archive, entry, strlen(member->name), err);
}
