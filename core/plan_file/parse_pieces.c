#include "plan_file/parse_pieces.h"

#include "base/url.h"
#include "listing/hive_path.h"
#include "remote_source/remote_file.h"

static bool is_same_file(const struct sm_file *file, const struct sm_file *parsed)
{
    return file && strcmp(file->source.real_path, parsed->source.real_path) == 0 &&
           strcmp(file->source.path, parsed->source.path) == 0 &&
           memcmp(&file->source.identity, &parsed->source.identity, sizeof(struct sm_identity)) ==
               0 &&
           file->is_first == parsed->is_first && file->is_followed == parsed->is_followed;
}

static struct sm_layout load_layout(const cJSON *object)
{
    uint64_t dialect = 0;
    uint64_t sizes[3] = {};

    (void)sm_saved_get_digits(object, "dialect", 16, &dialect);
    (void)sm_saved_get_number(object, "header_size", &sizes[0]);
    (void)sm_saved_get_number(object, "title_size", &sizes[1]);
    (void)sm_saved_get_number(object, "columns_size", &sizes[2]);
    return (struct sm_layout){.dialect = (uint32_t)dialect,
                              .header_size = sizes[0],
                              .title_size = sizes[1],
                              .columns_size = sizes[2],
                              .lacks_header =
                                  cJSON_IsTrue(sm_saved_get_member(object, "lacks_header"))};
}

static struct sm_file_metadata load_metadata(const cJSON *object)
{
    struct sm_file_metadata metadata = {};
    uint64_t ctime_ns = 0;

    (void)sm_saved_get_digits(object, "origin", 16, &metadata.origin);
    (void)sm_saved_get_digits(object, "ctime_ns", 10, &ctime_ns);
    (void)sm_saved_get_digits(object, "attributes", 16, &metadata.attributes);
    (void)sm_saved_get_digits(object, "samples", 16, &metadata.samples);
    metadata.ctime_ns = (int64_t)ctime_ns;
    return metadata;
}

/* Sets `*string` to a pooled copy of the member `key`, if `object` has it. Returns 0 or -1. */
static int intern_member(const struct sm_loader *loader, const cJSON *object, const char *key,
                         const char **string, struct sm_error *err)
{
    const cJSON *member = sm_saved_get_member(object, key);

    if (!member)
        return 0;
    if (!sm_saved_require_string(loader, member, err))
        return -1;

    struct sm_bytes pooled = sm_bytes_of(member->valuestring);
    int result = sm_string_pool_intern(&loader->plan->dataset->pool, &pooled, err);
    *string = result == 0 ? pooled.data : nullptr;
    return result;
}

static int load_saved_format(struct sm_loader *loader, const cJSON *object, struct sm_error *err)
{
    struct sm_dataset *dataset = loader->plan->dataset;
    const char *format = cJSON_GetStringValue(sm_saved_get_member(object, "format"));
    const char *codec = cJSON_GetStringValue(sm_saved_get_member(object, "codec"));
    struct sm_saved_file restored = {.layout = load_layout(object)};

    if (format && !(restored.pin.format = sm_formats_find_by_name(dataset->formats, format)))
        return sm_fail_invalid_plan(loader, "a format is unknown, or at odds with the options",
                                    err);
    if (codec && !(restored.pin.codec = sm_codec_find_by_name(codec)))
        return sm_fail_invalid_plan(loader, "a codec is unknown", err);
    if (intern_member(loader, object, "sample", &restored.sample, err) < 0)
        return -1;
    return SM_PUSH(loader->saved_files, err, restored);
}

/* If `source` is at a URL, sets its back end, for the version that `piece` records. Its real path
 * and identity must be set. */
static int load_remote_object(const struct sm_loader *loader, const cJSON *piece,
                              struct sm_source *source, struct sm_error *err)
{
    const char *etag = nullptr;
    const char *last_modified = nullptr;

    if (sm_url_get_scheme(source->real_path) == SM_URL_NONE)
        return 0;
    if (intern_member(loader, piece, "etag", &etag, err) < 0 ||
        intern_member(loader, piece, "last_modified", &last_modified, err) < 0)
        return -1;
    if (!etag && !last_modified)
        return sm_fail_invalid_plan(loader, "a URL has no version", err);
    source->ops = &sm_remote_file_ops;
    source->state = sm_block_cache_add_object(
        loader->plan->dataset->io.block_cache, source->real_path, etag, last_modified,
        source->identity.size, source->identity.mtime_ns / 1000000000, err);
    return source->state ? 0 : -1;
}

/* Returns a reference to the archive whose path is the first `size` bytes of the source's path, or
 * null. A zip's members are consecutive, so only the most recent files can share it. */
static struct sm_archive *find_archive(const struct sm_loader *loader,
                                       const struct sm_source *source, size_t size,
                                       struct sm_identity identity, struct sm_error *err)
{
    struct sm_bytes path = {source->path, size};

    for (size_t mate = 0; mate < SM_MAX_MATES; mate++) {
        const struct sm_zip_source *member =
            loader->recent[mate] ? sm_source_get_zip_member(&loader->recent[mate]->source)
                                 : nullptr;
        const struct sm_source *file = member ? &member->archive->file : nullptr;
        if (file && sm_bytes_equal(sm_bytes_of(file->path), path) &&
            strcmp(file->real_path, source->real_path) == 0 &&
            memcmp(&file->identity, &identity, sizeof identity) == 0)
            return sm_archive_hold(member->archive);
    }
    struct sm_archive *archive = sm_archive_new(path, source->real_path, err);
    if (archive) {
        archive->file.identity = identity;
        archive->file.metadata = source->metadata;
    }
    return archive;
}

/* Sets `*member` if `object` describes `source` as a zip member. */
static int load_zip_member(const struct sm_loader *loader, const cJSON *object,
                           const struct sm_source *source, struct sm_zip_source **member,
                           struct sm_error *err)
{
    struct sm_zip_entry entry = {.size = source->identity.size,
                                 .is_deflated =
                                     cJSON_IsTrue(sm_saved_get_member(object, "deflated"))};
    struct sm_identity identity = {.mtime_ns = source->identity.mtime_ns};
    uint64_t crc = 0;

    if (!object)
        return 0;
    const char *name = sm_saved_require_string(loader, sm_saved_get_member(object, "name"), err);
    if (!name)
        return -1;
    size_t name_size = strlen(name);
    size_t path_size = strlen(source->path);
    if (!sm_saved_get_number(object, "offset", &entry.offset) ||
        !sm_saved_get_digits(object, "decoded_size", 10, &entry.decoded_size) ||
        !sm_saved_get_digits(object, "crc", 16, &crc) ||
        !sm_saved_get_number(object, "source_size", &identity.size) ||
        !sm_saved_get_digits(object, "source_fingerprint", 16, &identity.fingerprint))
        return sm_fail_invalid_plan(loader, "a member is incomplete", err);
    if (name_size >= path_size || source->path[path_size - name_size - 1] != '/' ||
        entry.offset + entry.size > identity.size)
        return sm_fail_invalid_plan(loader, "a member lies outside its zip", err);
    entry.crc = (uint32_t)crc;

    struct sm_archive *archive =
        find_archive(loader, source, path_size - name_size - 1, identity, err);
    *member = archive ? sm_zip_source_new(archive, entry, name_size, err) : nullptr;
    sm_archive_release(archive);
    return *member ? 0 : -1;
}

/* Adds a file like `parsed` to the dataset, as the most recent of `mate`. */
static int add_file(struct sm_loader *loader, const cJSON *object, size_t mate,
                    const struct sm_file *parsed, struct sm_error *err)
{
    struct sm_dataset *dataset = loader->plan->dataset;
    const char *path = parsed->source.path;
    SM_CLEANUP(sm_listing_entry_free) struct sm_listing_entry names = {};
    uint64_t input_size = 0;

    bool is_known =
        sm_saved_get_number(object, "input_size", &input_size) && input_size < strlen(path);
    names.input_size = is_known ? input_size : (size_t)(basename(path) - path);
    if (!(names.path = sm_copy_string(path, err)) ||
        !(names.real_path = sm_copy_string(parsed->source.real_path, err)) ||
        load_saved_format(loader, object, err) < 0 ||
        load_zip_member(loader, sm_saved_get_member(object, "member"), &parsed->source,
                        &names.member, err) < 0)
        return -1;

    struct sm_file *file = loader->recent[mate] = sm_dataset_add_file(dataset, &names, err);
    if (!file)
        return -1;
    file->source.identity = parsed->source.identity;
    file->source.metadata = parsed->source.metadata;
    file->is_first = parsed->is_first;
    file->is_followed = parsed->is_followed;

    const struct sm_zip_source *member = sm_source_get_zip_member(&file->source);
    struct sm_source *stored = member ? &member->archive->file : &file->source;
    if ((!stored->state && load_remote_object(loader, object, stored, err) < 0) ||
        (dataset->is_partitioned &&
         intern_member(loader, object, "partition", &file->partition, err) < 0))
        return -1;
    if (file->partition && !sm_is_partition_path(file->partition))
        return sm_fail_invalid_plan(loader, "a partition is not a path of NAME=VALUE", err);
    return 0;
}

static bool get_range(const cJSON *object, struct sm_piece *piece)
{
    *piece = (struct sm_piece){.decoded_start = SM_NOT_EXACT};
    if (!sm_saved_get_number(object, "start", &piece->start) ||
        !sm_saved_get_number(object, "length", &piece->length) ||
        sm_saved_get_number(object, "decoded_start", &piece->decoded_start) !=
            sm_saved_get_number(object, "decoded_length", &piece->decoded_end))
        return false;
    if (piece->decoded_start != SM_NOT_EXACT)
        piece->decoded_end += piece->decoded_start;
    return true;
}

/* Sets loader->recent[mate] to the file of the piece in `object`. A file's pieces are consecutive,
 * so it is that file already, or a new one. */
static int load_file(struct sm_loader *loader, const cJSON *object, size_t mate,
                     struct sm_error *err)
{
    struct sm_file parsed = {.is_first = cJSON_IsTrue(sm_saved_get_member(object, "first")),
                             .is_followed = cJSON_IsTrue(sm_saved_get_member(object, "followed"))};
    struct sm_source *source = &parsed.source; /* its paths belong to `object` */
    uint64_t mtime_ns = 0;

    if (!sm_saved_get_number(object, "size", &source->identity.size) ||
        !sm_saved_get_digits(object, "mtime_ns", 10, &mtime_ns) ||
        !sm_saved_get_digits(object, "fingerprint", 16, &source->identity.fingerprint))
        return sm_fail_invalid_plan(loader, "a piece is incomplete", err);
    source->identity.mtime_ns = (int64_t)mtime_ns;
    source->path = sm_saved_require_string(loader, sm_saved_get_member(object, "path"), err);
    source->real_path = sm_saved_require_string(loader, sm_saved_get_member(object, "source"), err);
    if (!source->path || !source->real_path)
        return -1;
    if (is_same_file(loader->recent[mate], &parsed))
        return 0;
    source->metadata = load_metadata(object);
    return add_file(loader, object, mate, &parsed, err);
}

/* A piece of a sample or a scratch copy gets its file once the input is open. */
int sm_load_piece(struct sm_loader *loader, const cJSON *object, size_t mate, struct sm_error *err)
{
    const struct sm_settings *settings = &loader->plan->settings;
    bool is_of_sample = settings->sample.text && !sm_is_reordering(settings);
    struct sm_saved_sample sample = {};
    struct sm_piece piece;

    if (!get_range(object, &piece) ||
        (is_of_sample && (!sm_saved_get_number(object, "input", &sample.file_number) ||
                          !sm_saved_get_number(object, "sample_size", &sample.size))))
        return sm_fail_invalid_plan(loader, "a piece is incomplete", err);
    if (is_of_sample && SM_PUSH(loader->saved_samples, err, sample) < 0)
        return -1;
    if (!sm_is_copying(settings) && load_file(loader, object, mate, err) < 0)
        return -1;
    piece.file = sm_is_copying(settings) ? nullptr : loader->recent[mate];
    if (piece.file && piece.start + piece.length > piece.file->source.identity.size)
        return sm_fail_invalid_plan(loader, "a piece lies outside its file", err);
    return sm_plan_add_piece(loader->plan, piece, err);
}

int sm_load_inputs(struct sm_loader *loader, const cJSON *inputs, struct sm_error *err)
{
    const struct sm_dataset *dataset = loader->plan->dataset;
    size_t count = 0;

    for (const cJSON *input = inputs ? inputs->child : nullptr; input; input = input->next)
        if (load_file(loader, input, sm_get_column(dataset, count++), err) < 0)
            return -1;
    if (!count || count != dataset->files.count || sm_get_column(dataset, count))
        return sm_fail_invalid_plan(loader, "inputs are missing", err);
    return 0;
}
