/* Serializes a plan as JSON Lines, or as the TSV manifest. */
#include "base/io.h"
#include "base/json_writer.h"
#include "base/temp_file.h"
#include "base/url.h"
#include "plan_file/plan_file.h"
#include "remote_source/remote_file.h"
#include "source/zip_member.h"
#include "splitmount_store.h"

#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

/* Appends a comma and a string member. */
static void add_member(struct sm_buffer *out, const char *name, const char *text)
{
    sm_buffer_add(out, ",", 1);
    sm_json_write_member(out, name, sm_bytes_of(text));
}

static void describe_layout(const struct sm_layout *layout, struct sm_buffer *out)
{
    if (!layout->dialect)
        return;
    sm_buffer_printf(out,
                     ",\"dialect\":\"%016" PRIx64
                     "\",\"header_size\":%zu,\"title_size\":%zu,\"columns_size\":%zu%s",
                     (uint64_t)layout->dialect, layout->header_size, layout->title_size,
                     layout->columns_size, layout->lacks_header ? ",\"lacks_header\":true" : "");
}

static void describe_metadata(const struct sm_file_metadata *metadata, struct sm_buffer *out)
{
    sm_buffer_printf(out,
                     ",\"origin\":\"%016" PRIx64 "\",\"ctime_ns\":\"%" PRId64
                     "\",\"attributes\":\"%016" PRIx64 "\"",
                     metadata->origin, metadata->ctime_ns, metadata->attributes);
    if (metadata->samples)
        sm_buffer_printf(out, ",\"samples\":\"%016" PRIx64 "\"", metadata->samples);
}

static void describe_member(const struct sm_source *source, struct sm_buffer *out)
{
    const struct sm_zip_source *member = sm_source_get_zip_member(source);
    const struct sm_zip_entry *entry = &member->entry;
    const struct sm_identity *archive = &member->archive->file.identity;

    sm_buffer_printf(out, ",\"member\":{");
    sm_json_write_member(out, "name", sm_bytes_of(sm_get_member_name(source->path, member)));
    sm_buffer_printf(out,
                     ",\"offset\":%" PRIu64 ",\"decoded_size\":\"%" PRIu64 "\",\"crc\":\"%08" PRIx32
                     "\"%s,\"source_size\":%" PRIu64 ",\"source_fingerprint\":\"%016" PRIx64 "\"}",
                     entry->offset, entry->decoded_size, entry->crc,
                     entry->is_deflated ? ",\"deflated\":true" : "", archive->size,
                     archive->fingerprint);
}

static void describe_range(const struct sm_piece *piece, struct sm_buffer *out)
{
    sm_buffer_printf(out, "\"start\":%" PRIu64 ",\"length\":%" PRIu64, piece->start, piece->length);
    if (piece->decoded_start != SM_NOT_EXACT)
        sm_buffer_printf(out, ",\"decoded_start\":%" PRIu64 ",\"decoded_length\":%" PRIu64,
                         piece->decoded_start, piece->decoded_end - piece->decoded_start);
}

/* A scratch copy has no path. The plan identifies it by its inputs. */
static void describe_copied_piece(const struct sm_plan *plan, const struct sm_piece *piece,
                                  enum sm_mate mate, struct sm_buffer *out)
{
    sm_buffer_printf(out, "{");
    describe_range(piece, out);
    if (!sm_is_reordering(&plan->settings))
        sm_buffer_printf(out, ",\"input\":%zu,\"sample_size\":%" PRIu64, piece->file->number,
                         piece->file->source.identity.size);
    if (mate != SM_ALL)
        sm_buffer_printf(out, ",\"mate\":\"%s\"", sm_mate_name(mate));
    sm_buffer_printf(out, "}");
}

static void describe_piece(const struct sm_piece *piece, enum sm_mate mate, struct sm_buffer *out)
{
    const struct sm_file *file = piece->file;
    const struct sm_identity *identity = &file->source.identity;

    sm_buffer_printf(out, "{");
    sm_json_write_member(out, "path", sm_bytes_of(file->source.path));
    sm_buffer_printf(out, ",");
    describe_range(piece, out);
    add_member(out, "format", file->format->name);
    if (file->stream.codec)
        add_member(out, "codec", file->stream.codec->name);
    describe_layout(&file->layout, out);
    if (mate != SM_ALL) {
        add_member(out, "mate", sm_mate_name(mate));
        add_member(out, "sample", file->name);
    }
    add_member(out, "source", file->source.real_path);
    if (sm_source_get_zip_member(&file->source))
        describe_member(&file->source, out);
    const struct sm_remote_object *object = sm_source_get_remote_object(&file->source);
    if (object && object->etag)
        add_member(out, "etag", object->etag);
    else if (object)
        add_member(out, "last_modified", object->last_modified ? object->last_modified : "");
    sm_buffer_printf(out, ",\"input_size\":%zu", file->input_size);
    if (file->partition)
        add_member(out, "partition", file->partition);
    describe_metadata(&file->source.metadata, out);
    sm_buffer_printf(out,
                     ",\"size\":%" PRIu64 ",\"mtime_ns\":\"%" PRId64
                     "\",\"fingerprint\":\"%016" PRIx64 "\"%s%s}",
                     identity->size, identity->mtime_ns, identity->fingerprint,
                     file->is_first ? ",\"first\":true" : "",
                     file->is_followed ? ",\"followed\":true" : "");
}

static void describe_options(const struct sm_options *options, struct sm_buffer *out)
{
    const struct sm_option_value *given = options->given.items;
    size_t count = options->given.count;
    const char *comma = "";

    for (size_t i = 0; i < count; i++) {
        const char *name = given[i].option->name;
        if (given[i].scope == SM_SCOPE_PROCESS || strcmp(name, "rules") == 0)
            continue;
        sm_buffer_printf(out, "%s", comma);
        comma = ",";
        if (!given[i].value) {
            sm_buffer_printf(out, "\"%s\":true", name);
        } else if (!given[i].is_repeatable) {
            sm_json_write_member(out, name, sm_bytes_of(given[i].value));
        } else {
            /* Patterns are not applied again on loading, so lossy escaping is acceptable. */
            if (i == 0 || given[i - 1].option != given[i].option)
                sm_buffer_printf(out, "\"%s\":[", name);
            bool is_text = sm_is_utf8(sm_bytes_of(given[i].value));
            sm_json_write_string(
                out, sm_bytes_of(is_text ? given[i].value : SM_ESCAPED(given[i].value)));
            if (i + 1 == count || given[i + 1].option != given[i].option)
                sm_buffer_printf(out, "]");
        }
    }
}

static void describe_inputs(const struct sm_dataset *dataset, struct sm_buffer *out)
{
    sm_buffer_printf(out, ",\"inputs\":[");
    for (size_t i = 0; i < dataset->files.count; i++) {
        struct sm_file *file = dataset->files.items[i];

        sm_buffer_printf(out, "%s", i ? "," : "");
        describe_piece(&(struct sm_piece){file, 0, file->source.identity.size, SM_NOT_EXACT, 0},
                       sm_get_mate(dataset, i), out);
    }
    sm_buffer_printf(out, "]");
}

/* Only the numbers are read back, as the names follow from the input. */
static void describe_partition(const struct sm_plan *plan, size_t split, struct sm_buffer *out)
{
    if (plan->keys.count) {
        sm_buffer_printf(out, ",");
        sm_json_write_member(out, "key", sm_split_get_key(plan, split));
    }
    if (!plan->directories.count)
        return;
    add_member(out, "directory", sm_split_get_directory(plan, split));
    sm_buffer_printf(out, ",\"directory_index\":%" PRIu32 ",\"part\":%" PRIu32,
                     plan->splits.items[split].partition, plan->splits.items[split].part_number);
}

void sm_describe_split(const struct sm_plan *plan, size_t split, bool lists_inputs,
                       struct sm_buffer *out)
{
    auto it = sm_plan_get_split(plan, split);

    sm_buffer_printf(out, "{\"version\":%d,\"index\":%zu,\"count\":%zu,\"pieces\":[",
                     SM_PLAN_VERSION, it.index, plan->split_total);
    for (size_t i = 0; i < it.piece_count; i++) {
        sm_buffer_printf(out, "%s", i ? "," : "");
        auto piece = sm_split_get_piece(&it, i);
        if (sm_is_copying(&plan->settings))
            describe_copied_piece(plan, &piece, sm_get_mate(plan->dataset, i), out);
        else
            describe_piece(&piece, sm_get_mate(plan->dataset, i), out);
    }
    sm_buffer_printf(out, "]");
    describe_partition(plan, split, out);
    if (sm_is_copying(&plan->settings) && lists_inputs)
        describe_inputs(plan->dataset, out);
    sm_buffer_printf(out, ",\"hosts\":[");
    for (const char *host = it.hosts; *host;) {
        size_t size = strcspn(host, ",");
        sm_json_write_string(out, (struct sm_bytes){host, size});
        host += size;
        if (*host)
            sm_buffer_add(out, host++, 1);
    }
    sm_buffer_printf(out, "],\"options\":{");
    describe_options(plan->options, out);
    sm_buffer_printf(out, "},\"rules\":%" PRIu64, plan->settings.parsing.rules);
    if (plan->dataset->is_partitioned)
        sm_buffer_printf(out, ",\"partitioned\":true");
    if (plan->settings.plugin)
        sm_buffer_printf(out, ",\"plugin\":\"%016" PRIx64 "\"", plan->dataset->plugin_digest);
    sm_buffer_printf(out, ",\"plan\":\"%016" PRIx64 "\"}\n", plan->digest);
}

char *sm_split_describe(struct sm_plan *plan, size_t split, struct sm_error *err)
{
    struct sm_buffer text = {};

    sm_describe_split(plan, split, true, &text);
    if (sm_buffer_check(&text, err) < 0)
        sm_buffer_free(&text);
    return text.data;
}

/* Writes a version line, one line for each split, and a checksum line. */
static int write_plan(struct sm_plan *plan, struct sm_atomic_file *file, struct sm_error *err)
{
    SM_AUTO_FREE struct sm_buffer text = {};
    uint64_t checksum = 0;

    sm_buffer_printf(&text, SM_PLAN_OPENING "%d}\n", SM_PLAN_VERSION);
    for (size_t i = 0; i <= plan->split_count; i++) {
        size_t start = text.size;
        if (i < plan->split_count)
            sm_describe_split(plan, i, i == 0, &text);
        else
            sm_buffer_printf(&text, "{\"checksum\":\"%016" PRIx64 "\"}\n", checksum);
        if (sm_buffer_check(&text, err) < 0)
            return -1;
        checksum = XXH3_64bits_withSeed(text.data + start, text.size - start - 1, checksum);
        if (text.size < SM_MIB && i < plan->split_count)
            continue;
        if (sm_atomic_file_write(file, text.data, text.size, err) < 0)
            return -1;
        text.size = 0;
    }
    return fsync(file->fd) < 0 ? sm_fail_errno(err, file->path, "write") : 0;
}

/* A plan holds no secret, so it cannot name an object whose URL needs one. */
static int check_no_secrets(const struct sm_plan *plan, struct sm_error *err)
{
    for (size_t i = 0; i < plan->dataset->files.count; i++) {
        const struct sm_source *source = &plan->dataset->files.items[i]->source;
        const struct sm_remote_object *object = sm_source_get_remote_object(source);

        if (object && strcmp(object->url, source->real_path) != 0)
            return sm_fail_in(err, EINVAL, source->path,
                              "the URL has a password or a query, which a saved plan must not "
                              "hold; give each command the URL and --only instead");
    }
    return 0;
}

static int check_target(const struct sm_plan *plan, const char *path, struct sm_error *err)
{
    struct stat status;

    if (lstat(path, &status) < 0)
        return 0;
    if (!S_ISREG(status.st_mode))
        return sm_fail_in(err, EINVAL, path, "a plan can replace only a regular file");
    for (size_t i = 0; i < plan->dataset->files.count; i++) {
        const struct sm_source *source = &plan->dataset->files.items[i]->source;
        if (source->device == status.st_dev && source->inode == status.st_ino)
            return sm_fail_in(err, EINVAL, path,
                              "it is part of the input, which is never written to");
    }
    return 0;
}

static int check_rereadable(const struct sm_plan *plan, struct sm_error *err)
{
    for (size_t i = 0; i < plan->dataset->files.count; i++) {
        const struct sm_source *source = &plan->dataset->files.items[i]->source;
        if (source->is_transient)
            return sm_fail_in(err, EINVAL, source->path,
                              "a plan of a pipe cannot be saved, as a pipe cannot be read again; "
                              "write the input to a file first");
    }
    return 0;
}

static int upload_plan(struct sm_plan *plan, const char *url, struct sm_error *err)
{
    struct sm_atomic_file file = {.path = sm_get_temporary_directory()};

    for (size_t i = 0; i < plan->dataset->files.count; i++)
        if (strcmp(plan->dataset->files.items[i]->source.real_path, url) == 0)
            return sm_fail_in(err, EINVAL, url,
                              "it is part of the input, which is never written to");
    const char *slash = strrchr(url + strlen("s3://"), '/');

    if (!slash || !slash[1])
        return sm_fail_in(err, EINVAL, url, "a plan needs a key, as in s3://BUCKET/job.plan");
    file.fd = sm_temp_file_open(file.path);
    if (file.fd < 0)
        return sm_fail_errno(err, file.path, "create a temporary file");
    struct sm_store *store = write_plan(plan, &file, err) < 0 ? nullptr : sm_store_open(false, err);
    int result = store ? sm_store_upload(store, url, file.fd, err) : -1;

    sm_store_close(store);
    close(file.fd);
    return result;
}

static int write_plan_file(struct sm_plan *plan, const char *path, struct sm_error *err)
{
    struct sm_atomic_file file;

    if (check_target(plan, path, err) < 0)
        return -1;
    int result = sm_atomic_file_open(&file, path, 0666, err);
    if (result == 0)
        result = write_plan(plan, &file, err);
    return sm_atomic_file_close(&file, result, err);
}

static void append_escaped(struct sm_buffer *out, const char *text)
{
    size_t max_size = 4 * strlen(text) + 4;
    char *destination = sm_buffer_reserve(out, max_size);

    if (destination)
        out->size += strlen(sm_escape(destination, max_size, text));
}

void sm_append_split_key(const struct sm_plan *plan, size_t split, struct sm_buffer *out)
{
    struct sm_bytes bytes = sm_split_get_key(plan, split);
    SM_AUTO_FREE struct sm_buffer key = {};

    sm_buffer_add(&key, bytes.data, bytes.size);
    sm_buffer_add(&key, "", 1);
    out->failed |= key.failed;
    for (size_t at = 0; at < key.size && !out->failed; at += strlen(key.data + at) + 1) {
        sm_buffer_printf(out, "%s", at ? "\\x00" : "");
        append_escaped(out, key.data + at);
    }
}

void sm_describe_manifest(const struct sm_plan *plan, struct sm_buffer *out)
{
    bool has_keys = sm_names_partitions_by_key(&plan->settings);

    sm_buffer_printf(out, "index\tpath\tstart\tlength\thosts%s\n", has_keys ? "\tkey" : "");
    for (size_t split = 0; split < plan->split_count && !out->failed; split++) {
        auto it = sm_plan_get_split(plan, split);
        for (size_t i = 0; i < it.piece_count; i++) {
            auto piece = sm_split_get_piece(&it, i);
            sm_buffer_printf(out, "%zu\t", it.index);
            append_escaped(out, sm_is_reordering(&plan->settings) ? "(scratch copy)"
                                : plan->dataset->sample           ? "(sample)"
                                                                  : piece.file->source.path);
            sm_buffer_printf(out, "\t%" PRIu64 "\t%" PRIu64 "\t", piece.start, piece.length);
            append_escaped(out, it.hosts);
            if (has_keys) {
                sm_buffer_add(out, "\t", 1);
                sm_append_split_key(plan, split, out);
            }
            sm_buffer_add(out, "\n", 1);
        }
    }
}

int sm_plan_save(struct sm_plan *plan, const char *path, struct sm_error *err)
{
    enum sm_url_scheme scheme = sm_url_get_scheme(path);

    if (scheme == SM_URL_HTTP)
        return sm_fail_in(err, EINVAL, SM_REDACTED(path),
                          "a plan is saved to a path or an s3:// URL");
    if (check_rereadable(plan, err) < 0 || check_no_secrets(plan, err) < 0)
        return -1;
    /* Planning may have scanned files, which other machines then need not repeat. */
    if (plan->dataset->io.store.remote)
        sm_dataset_try_saving(plan->dataset);
    if (sm_remote_index_upload(plan->dataset->io.store.remote, err) < 0)
        return -1;
    return (scheme == SM_URL_S3 ? upload_plan : write_plan_file)(plan, path, err);
}
