/* Parses the output of serialize.c: a saved plan, or standalone split descriptions. */
#include "base/base64.h"
#include "dataset/consistency.h"
#include "format/common/string_util.h"
#include "plan/reorder.h"
#include "plan/sample.h"
#include "plan_file/parse_pieces.h"

#include <ctype.h>
#include <stdio.h>
#include <xxhash.h>

static int check_version(const struct sm_loader *loader, uint64_t version, struct sm_error *err)
{
    if (version >= 1 && version <= SM_PLAN_VERSION)
        return 0;
    return sm_fail_in(err, EBADMSG, loader->name,
                      "the plan's format is version %" PRIu64
                      ", and this splitmount reads versions 1 to %d",
                      version, SM_PLAN_VERSION);
}

static int set_saved_option(const struct sm_loader *loader, struct sm_options *restored,
                            const char *name, const char *text, struct sm_error *err)
{
    if (sm_options_set(restored, name, text, err) == 0)
        return 0;
    return err->code == EINVAL ? sm_fail_invalid_plan(loader, err->message, err) : -1;
}

static int load_option(const struct sm_loader *loader, struct sm_options *restored,
                       const cJSON *value, struct sm_error *err)
{
    bool is_list = cJSON_IsArray(value);
    struct sm_option_value given;

    if (!sm_option_find(value->string, &given) || given.scope == SM_SCOPE_PROCESS)
        return sm_fail_invalid_plan(loader, "an option is unknown", err);
    for (const cJSON *item = is_list ? value->child : value; item;
         item = is_list ? item->next : nullptr) {
        const char *text = nullptr;

        if ((!cJSON_IsTrue(item) && !(text = sm_saved_require_string(loader, item, err))) ||
            set_saved_option(loader, restored, value->string, text, err) < 0)
            return -1;
    }
    return 0;
}

static bool has_option(const struct sm_options *options, const struct sm_option_value *parsed)
{
    for (size_t i = 0; i < options->given.count; i++) {
        const struct sm_option_value *given = &options->given.items[i];
        if (given->option == parsed->option &&
            (!given->value || strcmp(given->value, parsed->value) == 0))
            return true;
    }
    return false;
}

static int make_dataset(struct sm_plan *plan, struct sm_error *err)
{
    sm_settings_free(&plan->settings);
    if (sm_settings_read(&plan->settings, plan->options, err) < 0 ||
        !(plan->own_dataset = sm_dataset_new(plan->options, err)))
        return -1;
    return sm_plan_attach(plan, plan->own_dataset, err);
}

/* Replaces the plan's options with the saved ones, plus the caller's that may override them. */
static int restore_options(struct sm_loader *loader, const cJSON *object, struct sm_error *err)
{
    const cJSON *saved = sm_saved_get_member(object, "options");
    uint64_t rules = 1;
    char digits[24];
    struct sm_plan *plan = loader->plan;
    struct sm_options *own = plan->options;
    struct sm_options *restored = sm_options_new(err);

    (void)sm_saved_get_number(object, "rules", &rules);
    (void)snprintf(digits, sizeof digits, "%" PRIu64, rules);
    int result = restored ? set_saved_option(loader, restored, "rules", digits, err) : -1;
    for (const cJSON *at = saved->child; at && result == 0; at = at->next)
        result = load_option(loader, restored, at, err);
    for (size_t i = 0; result == 0 && i < own->given.count; i++) {
        const struct sm_option_value *given = &own->given.items[i];
        if (given->scope >= SM_SCOPE_OVERRIDABLE)
            result = sm_options_set(restored, given->option->name, given->value, err);
        else if (!has_option(restored, given))
            result = sm_fail(err, EINVAL, "--%s cannot be changed: the plan pins it",
                             given->option->name);
    }
    if (result < 0) {
        sm_options_free(restored);
        return -1;
    }
    restored->hooks = own->hooks;
    plan->options = restored;
    sm_options_free(own);
    loader->is_configured = true;
    return make_dataset(plan, err);
}

static int load_hosts(struct sm_loader *loader, const cJSON *hosts, struct sm_explicit_split *split,
                      struct sm_error *err)
{
    sm_string_list *lists = &loader->plan->host_lists;
    SM_AUTO_FREE struct sm_buffer list = {};

    for (const cJSON *host = hosts ? hosts->child : nullptr; host; host = host->next)
        if (cJSON_IsString(host))
            sm_buffer_printf(&list, "%s%s", list.size ? "," : "", host->valuestring);
    if (list.failed || !list.size)
        return sm_buffer_check(&list, err);
    if ((!lists->count || strcmp(lists->items[lists->count - 1], list.data) != 0) &&
        sm_string_list_add(lists, list.data, err) < 0)
        return -1;
    split->hosts = lists->items[lists->count - 1];
    return 0;
}

static int check_plugin(const struct sm_plan *plan, const cJSON *object, struct sm_error *err)
{
    uint64_t digest = 0;

    if (plan->settings.plugin && sm_saved_get_digits(object, "plugin", 16, &digest) &&
        digest != plan->dataset->plugin_digest)
        return sm_fail_in(err, ESTALE, plan->settings.plugin,
                          "the plug-in was changed after the plan was made");
    return 0;
}

/* The first row of pieces says which mates follow R1 and R2. */
static int load_mates(const struct sm_loader *loader, const cJSON *pieces, struct sm_error *err)
{
    struct sm_dataset *dataset = loader->plan->dataset;
    const char *name = nullptr;

    while (dataset->mate_count > 1 &&
           (name = cJSON_GetStringValue(sm_saved_get_member(
                cJSON_GetArrayItem(pieces, (int)dataset->mate_count), "mate"))) &&
           strcmp(name, sm_mate_name(SM_R1)) != 0) {
        enum sm_mate mate = dataset->mates[dataset->mate_count - 1] + 1;
        while (sm_mate_name(mate) && strcmp(sm_mate_name(mate), name) != 0)
            mate++;
        if (!sm_mate_name(mate))
            return sm_fail_invalid_plan(loader, "a mate is unknown or out of order", err);
        dataset->mates[dataset->mate_count++] = mate;
    }
    return 0;
}

/* Checks that a description is of the same plan as the earlier ones, and sets `*index`. The first
 * description configures the plan. */
static int load_plan_fields(struct sm_loader *loader, const cJSON *object, uint64_t *index,
                            struct sm_error *err)
{
    struct sm_plan *plan = loader->plan;
    uint64_t version = SM_PLAN_VERSION;
    uint64_t count = 0;
    uint64_t digest = 0;
    bool has_version = sm_saved_get_number(object, "version", &version);

    if (check_version(loader, version, err) < 0)
        return -1;
    if (!has_version || !sm_saved_get_number(object, "index", index) ||
        !sm_saved_get_number(object, "count", &count) ||
        !sm_saved_get_digits(object, "plan", 16, &digest) ||
        !cJSON_IsObject(sm_saved_get_member(object, "options")))
        return sm_fail_invalid_plan(loader, "it does not describe a split", err);
    if (!loader->is_configured) {
        plan->split_total = count;
        plan->digest = digest;
        if (restore_options(loader, object, err) < 0)
            return err->code == EINVAL && loader->is_configured
                       ? sm_fail_invalid_plan(loader, err->message, err)
                       : -1;
        plan->dataset->is_partitioned = cJSON_IsTrue(sm_saved_get_member(object, "partitioned")) &&
                                        !plan->settings.listing.drop_partitions;
        if (check_plugin(plan, object, err) < 0 ||
            load_mates(loader, sm_saved_get_member(object, "pieces"), err) < 0 ||
            (sm_is_copying(&plan->settings) &&
             sm_load_inputs(loader, sm_saved_get_member(object, "inputs"), err) < 0))
            return -1;
    }
    if (count != plan->split_total || digest != plan->digest)
        return sm_fail_invalid_plan(loader, "the splits belong to different plans", err);
    if (*index >= count || count > SM_MAX_SPLITS ||
        (plan->splits.count && *index <= plan->splits.items[plan->splits.count - 1].index))
        return sm_fail_invalid_plan(loader, "the splits are out of order", err);
    return 0;
}

static int load_directory(struct sm_loader *loader, const cJSON *object,
                          struct sm_explicit_split *split, struct sm_error *err)
{
    uint64_t partition = split->index;
    uint64_t part_number = 0;

    if (sm_assigns_directories(&loader->plan->settings) &&
        (!sm_saved_get_number(object, "directory_index", &partition) ||
         !sm_saved_get_number(object, "part", &part_number) || partition > split->index ||
         part_number > split->index - partition))
        return sm_fail_invalid_plan(loader, "a split has no valid directory", err);
    split->partition = (uint32_t)partition;
    split->part_number = (uint32_t)part_number;
    return 0;
}

static int load_split(struct sm_loader *loader, const cJSON *object, struct sm_error *err)
{
    struct sm_plan *plan = loader->plan;
    const cJSON *pieces = sm_saved_get_member(object, "pieces");
    uint64_t index = 0;

    if (load_plan_fields(loader, object, &index, err) < 0)
        return -1;
    if (!sm_index_set_contains(&plan->settings.only, index))
        return 0;
    if (sm_plan_add_split(plan, err) < 0)
        return -1;

    struct sm_explicit_split *split = &plan->splits.items[plan->splits.count - 1];
    split->index = index;
    if (load_directory(loader, object, split, err) < 0)
        return -1;
    for (const cJSON *piece = pieces ? pieces->child : nullptr; piece; piece = piece->next)
        if (sm_load_piece(loader, piece, sm_get_column(plan->dataset, split->piece_count), err) < 0)
            return -1;
    if (!split->piece_count || sm_get_column(plan->dataset, split->piece_count))
        return sm_fail_invalid_plan(loader, "pieces are missing", err);
    return load_hosts(loader, sm_saved_get_member(object, "hosts"), split, err);
}

/* Sets `*number` and returns true if `line` starts with `prefix` and a number in `base`. Does not
 * read past `line`. */
static bool parse_prefixed_number(struct sm_bytes line, const char *prefix, int base,
                                  uint64_t *number)
{
    char digits[24];

    if (!sm_take_prefix(&line, prefix) || !line.size || !isxdigit((unsigned char)line.data[0]))
        return false;
    (void)snprintf(digits, sizeof digits, "%.*s", (int)MIN(line.size, sizeof digits), line.data);
    *number = strtoull(digits, nullptr, base);
    return true;
}

/* Turns each string member KEY_base64 below `parent` into the member KEY with the decoded bytes. */
static void decode_base64_members(cJSON *parent)
{
    struct sm_bytes suffix = sm_bytes_of("_base64");

    for (cJSON *item = parent->child; item; item = item->next) {
        if (item->string && cJSON_IsString(item) &&
            sm_ends_with(sm_bytes_of(item->string), suffix)) {
            item->string[strlen(item->string) - suffix.size] = '\0';
            item->valuestring[sm_base64_decode(item->valuestring, item->valuestring)] = '\0';
        }
        decode_base64_members(item);
    }
}

/* Parses the JSON value at the start of `text`, which may span lines. Returns its size, or -1. */
static ssize_t load_description(struct sm_loader *loader, struct sm_bytes text,
                                struct sm_error *err)
{
    const char *end = nullptr;

    errno = 0;
    cJSON *object = cJSON_ParseWithLengthOpts(text.data, text.size, &end, false);
    if (!object)
        return errno == ENOMEM ? sm_fail_memory(err)
                               : sm_fail_invalid_plan(loader, "it is not JSON", err);
    decode_base64_members(object);
    int result = load_split(loader, object, err);
    cJSON_Delete(object);
    return result < 0 ? -1 : end - text.data;
}

static struct sm_bytes take_line(struct sm_bytes *text)
{
    struct sm_bytes line = sm_take_until(text, '\n');

    line.size -= line.size && line.data[line.size - 1] == '\r';
    return line;
}

static int verify_checksum(struct sm_loader *loader, struct sm_bytes text, struct sm_error *err)
{
    uint64_t checksum = 0;

    while (text.size) {
        struct sm_bytes line = take_line(&text);
        uint64_t saved = 0;
        if (parse_prefixed_number(line, "{\"checksum\":\"", 16, &saved) && saved == checksum &&
            !text.size && line.data[line.size - 1] == '}')
            return 0;
        checksum = XXH3_64bits_withSeed(line.data, line.size, checksum);
    }
    return sm_fail_in(err, EBADMSG, loader->name,
                      "the plan fails its checksum: it was truncated or edited");
}

/* Skips unselected lines unparsed, since a job array's task needs only one of many. */
static int load_saved_plan(struct sm_loader *loader, uint64_t version, struct sm_bytes text,
                           struct sm_error *err)
{
    char opening[64];

    (void)snprintf(opening, sizeof opening, "{\"version\":%" PRIu64 ",\"index\":", version);
    if (verify_checksum(loader, text, err) < 0)
        return -1;
    for (struct sm_bytes line = take_line(&text); text.size; line = take_line(&text)) {
        uint64_t index = 0;
        loader->line_number++;
        if (loader->is_configured && parse_prefixed_number(line, opening, 10, &index) &&
            !sm_index_set_contains(&loader->plan->settings.only, index))
            continue;
        if (load_description(loader, line, err) < 0)
            return -1;
    }
    return 0;
}

static int load_descriptions(struct sm_loader *loader, struct sm_bytes text, struct sm_error *err)
{
    for (size_t at = 0; at < text.size;) {
        ssize_t size = 1;
        if (!isspace((unsigned char)text.data[at]) &&
            (size = load_description(loader, sm_bytes_from(text, at), err)) < 0)
            return -1;
        for (; size--; at++)
            loader->line_number += text.data[at] == '\n';
    }
    return loader->is_configured ? 0 : sm_fail_invalid_plan(loader, "it describes no split", err);
}

static int check_selection(const struct sm_loader *loader, struct sm_error *err)
{
    const struct sm_plan *plan = loader->plan;
    size_t position = 0;

    for (size_t index = 0; sm_index_set_is_given(&plan->settings.only) && index < plan->split_total;
         index++) {
        if (position < plan->splits.count && plan->splits.items[position].index == index)
            position++;
        else if (sm_index_set_contains(&plan->settings.only, index))
            return sm_fail_in(err, EINVAL, loader->name, "it does not describe split %zu", index);
    }
    return 0;
}

/* Rejects a description that splits an unsplittable file. */
static int check_pieces(const struct sm_loader *loader, struct sm_error *err)
{
    for (size_t i = 0; i < loader->plan->pieces.count; i++) {
        const struct sm_piece *piece = &loader->plan->pieces.items[i];
        const struct sm_file *file = piece->file;
        if (file->layout.whole && !file->error && !file->is_empty && piece->length &&
            piece->length != file->source.identity.size)
            return sm_fail_in(err, EBADMSG, loader->name, "it cuts %s, which must stay whole",
                              SM_ESCAPED(file->source.path));
    }
    return 0;
}

static int attach_sampled_files(const struct sm_loader *loader, struct sm_error *err)
{
    const struct sm_plan *plan = loader->plan;

    for (size_t i = 0; i < loader->saved_samples.count; i++) {
        struct sm_saved_sample saved = loader->saved_samples.items[i];
        struct sm_piece *piece = &plan->pieces.items[i];

        if (saved.file_number >= plan->divided->files.count ||
            sm_get_column(plan->dataset, saved.file_number) != sm_get_column(plan->dataset, i) ||
            saved.size != plan->divided->files.items[saved.file_number]->source.identity.size ||
            piece->start + piece->length > saved.size)
            return sm_fail_in(err, EBADMSG, loader->name,
                              "its splits are not those of its input's sample");
        piece->file = plan->divided->files.items[saved.file_number];
    }
    return 0;
}

static int open_file(void *context, size_t number, struct sm_error *err)
{
    const struct sm_loader *loader = context;
    struct sm_dataset *dataset = loader->plan->dataset;
    struct sm_file *file = dataset->files.items[number];
    struct sm_saved_file restored = loader->saved_files.items[number];

    restored.pin.layout = restored.layout.dialect ? &restored.layout : nullptr;
    int result = sm_file_open(file, &dataset->opener, &restored.pin, err);
    file->name = restored.sample ? restored.sample : file->name;
    return result;
}

static int load_plan(struct sm_loader *loader, struct sm_bytes text, struct sm_error *err)
{
    struct sm_plan *plan = loader->plan;
    struct sm_bytes rest = text;
    uint64_t version = 0;

    if (text.size && parse_prefixed_number(take_line(&rest), SM_PLAN_OPENING, 10, &version)) {
        if (check_version(loader, version, err) < 0 ||
            load_saved_plan(loader, version, rest, err) < 0)
            return -1;
    } else if (load_descriptions(loader, text, err) < 0) {
        return -1;
    }
    if ((!loader->is_configured && make_dataset(plan, err) < 0) ||
        check_selection(loader, err) < 0 ||
        sm_dataset_for_each_file(plan->dataset, open_file, loader, err) < 0 ||
        sm_dataset_reconcile(plan->dataset, SM_FILES_RESTORED, err) < 0 ||
        sm_dataset_compute_totals(plan->dataset, err) < 0)
        return -1;
    if (loader->is_configured &&
        (sm_plan_sample(plan, err) < 0 || attach_sampled_files(loader, err) < 0))
        return -1;
    if (loader->is_configured && sm_is_reordering(&plan->settings))
        return sm_plan_restore_reordering(plan, loader->name, err);
    return check_pieces(loader, err);
}

int sm_plan_load(struct sm_plan *plan, const char *name, struct sm_bytes text, struct sm_error *err)
{
    char kept_name[PATH_MAX]; /* `name` may belong to options that are about to be replaced */
    struct sm_loader loader = {.plan = plan, .name = kept_name, .line_number = 1};

    (void)snprintf(kept_name, sizeof kept_name, "%s", name);
    if (plan->options->inputs.count)
        return sm_fail(err, EINVAL, "--plan takes the place of INPUT; give one or the other");
    int result = load_plan(&loader, text, err);
    free(loader.saved_files.items);
    free(loader.saved_samples.items);
    return result;
}
