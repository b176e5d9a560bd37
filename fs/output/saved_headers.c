/* A stored header is a line "TITLE_SIZE COLUMNS_SIZE SCHEMA HAS_FRAME FORMAT[ RECORDS_AT]", and
 * then its text. The description of the input is stored as the library writes it. */
#include "output/saved_headers.h"

#include "common/file_util.h"

#include <limits.h>
#include <xxhash.h>

#define HEADER_PREFIX STATE_PREFIX "header-"
#define DESCRIPTION_PREFIX STATE_PREFIX "input-"

static int for_each_header(const struct run_settings *settings, struct sm_plan *plan,
                           int (*callback)(void *context, const struct sm_header *,
                                           struct sm_error *),
                           void *context, struct sm_error *err)
{
    struct piece_iterator pieces = ITERATE_PIECES(plan);
    struct sm_header last = {};

    for (struct sm_header header; settings->view == SM_VIEW_DATA && next_piece(&pieces);) {
        if (!sm_file_get_header(plan, pieces.piece.file, &header) ||
            (header.schema == last.schema && header.text.data == last.text.data))
            continue;
        last = header;
        if (callback(context, &header, err) < 0)
            return -1;
    }
    return 0;
}

static int expect_header(void *gatherer, const struct sm_header *header, struct sm_error *err)
{
    return sm_gatherer_expect(gatherer, header, err);
}

static int expect_input(void *gatherer, struct sm_bytes description, struct sm_error *err)
{
    return sm_gatherer_expect_input(gatherer, description, err);
}

int expect_plan_headers(const struct run_settings *settings, struct sm_plan *plan,
                        struct sm_gatherer *gatherer, struct sm_error *err)
{
    if (settings->gather && strcmp(settings->gather, "none") == 0)
        return 0;
    if (sm_plan_describe_input(plan, settings->view, (struct sm_writer){expect_input, gatherer},
                               err) < 0)
        return -1;
    return for_each_header(settings, plan, expect_header, gatherer, err);
}

bool is_saved_header_name(const char *name)
{
    return starts_with(name, HEADER_PREFIX) || starts_with(name, DESCRIPTION_PREFIX);
}

/* Stores `content` as `prefix`HASH, unless that entry exists. */
static int store_entry(const struct directory *directory, const char *prefix, uint64_t hash,
                       struct sm_bytes content, struct sm_error *err)
{
    struct storage *storage = directory->storage;
    char name[ENTRY_NAME_BYTES];
    struct sm_error ignored;

    (void)snprintf(name, sizeof name, "%s%016" PRIx64, prefix, hash);
    int is_stored = storage->exists(storage, name, err);

    if (is_stored != 0)
        return MIN(is_stored, 0);
    if (directory_store(directory, get_split(directory->plan, 0).index, name, content, err) == 0)
        return 0;
    /* A process that removes our temporary file has stored the same content. */
    return storage->exists(storage, name, &ignored) > 0 ? 0 : -1;
}

static int store_description(void *directory, struct sm_bytes description, struct sm_error *err)
{
    return store_entry(directory, DESCRIPTION_PREFIX,
                       XXH3_64bits(description.data, description.size), description, err);
}

static int store_header(void *directory, const struct sm_header *header, struct sm_error *err)
{
    uint64_t hash = XXH3_64bits_withSeed(header->text.data, header->text.size, header->schema);
    SM_AUTO_FREE struct sm_buffer stored = {};

    sm_buffer_printf(&stored, "%zu %zu %" PRIu64 " %d %s%s%s\n", header->title_size,
                     header->columns_size, header->schema, header->has_frame, header->format,
                     header->records_at ? " " : "", header->records_at ? header->records_at : "");
    sm_buffer_add(&stored, header->text.data, header->text.size);
    if (sm_buffer_check(&stored, err) < 0)
        return -1;
    return store_entry(directory, HEADER_PREFIX, hash, sm_buffer_get_bytes(&stored), err);
}

int store_plan_headers(const struct directory *directory, struct sm_error *err)
{
    if (get_plan_info(directory->plan).split_count &&
        sm_plan_describe_input(directory->plan, directory->settings->view,
                               (struct sm_writer){store_description, (void *)directory}, err) < 0)
        return -1;
    return for_each_header(directory->settings, directory->plan, store_header, (void *)directory,
                           err);
}

/* Modifies `stored`, the content of `path`, and leaves `gatherer` pointing into it. */
static int parse_header(const char *path, struct sm_buffer stored, struct sm_gatherer *gatherer,
                        struct sm_error *err)
{
    struct sm_header header = {};
    char *end;

    header.title_size = strtoull(stored.data, &end, 10);
    header.columns_size = strtoull(end, &end, 10);
    header.schema = strtoull(end, &end, 10);
    header.has_frame = strtoull(end, &end, 10);
    header.format = end + (*end == ' ');
    end = strchr(end, '\n');
    if (!end)
        return sm_fail_in(err, EBADMSG, path, "is corrupt");
    *end++ = '\0';
    char *space = strchr(header.format, ' ');
    if (space) {
        *space = '\0';
        header.records_at = space + 1;
    }
    header.text = (struct sm_bytes){end, stored.size - (size_t)(end - stored.data)};
    return sm_gatherer_expect(gatherer, &header, err);
}

static int load_entry(struct storage *storage, const char *name, struct sm_gatherer *gatherer,
                      sm_string_list *buffers, struct sm_error *err)
{
    struct sm_buffer stored = {};
    char path[PATH_MAX];
    int is_found = storage->get(storage, name, &stored, err);

    if (is_found <= 0 || SM_PUSH(*buffers, err, stored.data) < 0) {
        sm_buffer_free(&stored);
        return is_found ? -1 : 0;
    }
    (void)snprintf(path, sizeof path, "%s/%s", storage->path, name);
    if (starts_with(name, HEADER_PREFIX))
        return parse_header(path, stored, gatherer, err);
    if (sm_gatherer_expect_input(gatherer, (struct sm_bytes){stored.data, stored.size}, err) < 0)
        return err->code == EBADMSG ? sm_fail_in(err, EBADMSG, path, "is corrupt") : -1;
    return 0;
}

int load_saved_headers(const struct directory *directory, struct sm_gatherer *gatherer,
                       sm_string_list *buffers, struct sm_error *err)
{
    SM_CLEANUP(sm_string_list_free) sm_string_list names = {};

    if (storage_list_names(directory->storage, DESCRIPTION_PREFIX, &names, err) < 0 ||
        storage_list_names(directory->storage, HEADER_PREFIX, &names, err) < 0)
        return -1;
    for (size_t number = 0; number < names.count; number++)
        if (load_entry(directory->storage, names.items[number], gatherer, buffers, err) < 0)
            return -1;
    return 0;
}
