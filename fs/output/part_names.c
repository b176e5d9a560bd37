#include "output/part_names.h"

#include "base/sorted_strings.h"
#include "common/file_util.h"
#include "common/placeholder.h"
#include "output/part_extension.h"
#include "output/staged_suffix.h"

#include <ctype.h>
#include <limits.h>

#define NAME_PLACEHOLDERS                                                                          \
    (PLACEHOLDER_BIT(SPLIT_INDEX) | PLACEHOLDER_BIT(PADDED_INDEX) | PLACEHOLDER_BIT(SOURCE_NAME) | \
     PLACEHOLDER_BIT(SPLIT_KEY))

/* Returns "" for a command's output, whose format is unknown, and for a --name template. */
static const char *get_default_extension(const struct run_settings *settings,
                                         const struct split *split)
{
    const char *view_extension = strchr(sm_view_name(settings->view), '.');

    if (settings->command || settings->name)
        return "";
    if (settings->view == SM_VIEW_DATA || settings->view == SM_VIEW_BODY)
        return split->info.extension;
    return view_extension ? view_extension : "";
}

/* Returns null unless parts are named for their sources. */
static const struct part_source *get_source(const struct run_settings *settings,
                                            const struct split *split)
{
    return settings->sources ? &settings->sources[split->position] : nullptr;
}

/* In a part's name, {#} and {##} are its number within its directory, or within its source. */
static void expand_template(const struct run_settings *settings, const struct split *split,
                            const char *template, struct sm_buffer *out)
{
    const struct part_source *source = get_source(settings, split);
    struct split numbered = *split;

    numbered.index =
        source ? source->number : sm_split_get_part_number(split->plan, split->position);
    expand_placeholders(&(struct expansion){&numbered, NAME_PLACEHOLDERS, true,
                                            .index_width = source ? source->index_width : 0},
                        template, out);
}

void append_part_name(const struct run_settings *settings, const struct split *split,
                      enum sm_mate mate, struct sm_buffer *out)
{
    const char *template = settings->name ? basename(settings->name) : PART_PREFIX "{##}";
    const char *last = strrchr(template, '}');
    const char *extensions = strchrnul(last ? last : template, '.');

    if (settings->sources &&
        !(settings->name && find_placeholders(settings->name, PLACEHOLDER_BIT(SOURCE_NAME))))
        sm_buffer_printf(out, "%s.", basename(get_source(settings, split)->stem));
    expand_template(settings, split, template, out);
    if (!out->failed)
        out->size -= strlen(extensions);
    sm_buffer_printf(out, "%s%s%s%s", mate == SM_ALL ? "" : "_", sm_mate_name(mate), extensions,
                     get_default_extension(settings, split));
}

void append_part_directory(const struct run_settings *settings, const struct split *split,
                           struct sm_buffer *out)
{
    const char *directory = sm_split_get_directory(split->plan, split->position);
    const struct part_source *source = get_source(settings, split);

    if (source)
        sm_buffer_printf(out, "%.*s", (int)(basename(source->stem) - source->stem), source->stem);
    else
        sm_buffer_printf(out, "%s%s", directory, *directory ? "/" : "");
    if (!settings->name || !strchr(settings->name, '/'))
        return;
    expand_template(settings, split, settings->name, out);
    if (!out->failed) {
        out->size = (size_t)(basename(out->data) - out->data);
        out->data[out->size] = '\0';
    }
}

const char *get_staged_suffix(const struct run_settings *settings)
{
    return settings->update || settings->overwrite ? STAGED_SUFFIX : "";
}

const char *find_duplicate_name(sm_string_list *names)
{
    sm_string_list_sort(names);
    for (size_t number = 1; number < names->count; number++)
        if (strcmp(names->items[number - 1], names->items[number]) == 0)
            return names->items[number];
    return nullptr;
}

int fail_duplicate_name(const char *name, struct sm_error *err)
{
    return sm_fail(err, EINVAL, "--name gives two splits the name '%s'; put {##} in it",
                   SM_ESCAPED(name));
}

static int check_template(const char *template, struct sm_error *err)
{
    if (template[0] == '/' || !*basename(template) || strstr(template, "//") ||
        starts_with(template, "../") || strstr(template, "/../"))
        return sm_fail(err, EINVAL,
                       "--name is a file's path inside the output directory, with no empty or .. "
                       "component; '%s' is not",
                       SM_ESCAPED(template));
    for (const char *cursor = template; *cursor; cursor++) {
        char word[sizeof "{#name}"] = "";

        if ((cursor == template || cursor[-1] == '/') && strchr("._", *cursor))
            return sm_fail(err, EINVAL,
                           "--name cannot start with '%c', or have it after a /, which would hide "
                           "the parts",
                           *cursor);
        if (iscntrl((unsigned char)*cursor))
            return sm_fail(err, EINVAL, "--name cannot have control characters");
        memcpy(word, cursor, MIN(strcspn(cursor, "}") + 1, strnlen(cursor, sizeof word - 1)));
        if (*cursor == '{' && !find_placeholders(word, NAME_PLACEHOLDERS))
            return sm_fail(err, EINVAL, "--name takes {#}, {##}, {#name} and {#key}, not '%s'",
                           SM_ESCAPED(word));
    }
    return 0;
}

static bool has_long_component(const char *path)
{
    for (size_t size; *path; path += size + (path[size] == '/'))
        if ((size = strcspn(path, "/")) > NAME_MAX)
            return true;
    return false;
}

static int check_names_differ(const struct run_settings *settings, struct sm_plan *plan,
                              struct sm_error *err)
{
    SM_CLEANUP(sm_string_list_free) sm_string_list names = {};
    struct split_iterator splits = ITERATE_SPLITS(plan);
    SM_AUTO_FREE struct sm_buffer name = {};

    for (struct split split; next_split(&splits, &split);) {
        name.size = 0;
        append_part_directory(settings, &split, &name);
        append_part_name(settings, &split, SM_ALL, &name);
        if (sm_buffer_check(&name, err) < 0 || sm_string_list_add(&names, name.data, err) < 0)
            return -1;
        if (has_long_component(name.data))
            return sm_fail_in(err, EINVAL, name.data,
                              settings->name ? "--name makes too long a name"
                                             : "is too long a name for a part");
    }
    const char *duplicate = find_duplicate_name(&names);

    if (duplicate && settings->sources)
        return sm_fail(err, EINVAL,
                       "two splits would have the name '%s'; under --update, each source needs a "
                       "name of its own, and --name needs {##} if a source has several splits",
                       SM_ESCAPED(duplicate));
    return duplicate ? fail_duplicate_name(duplicate, err) : 0;
}

int check_part_names(const struct run_settings *settings, struct sm_plan *plan,
                     struct sm_error *err)
{
    if (!settings->name)
        return settings->sources ? check_names_differ(settings, plan, err) : 0;
    unsigned used = find_placeholders(settings->name, NAME_PLACEHOLDERS);

    if (check_template(settings->name, err) < 0 ||
        (!settings->command && check_input_extension(settings, plan, err) < 0) ||
        check_placeholder_values(used, plan, err) < 0)
        return -1;
    if (sm_plan_is_streamed(plan) &&
        !(used & (PLACEHOLDER_BIT(SPLIT_INDEX) | PLACEHOLDER_BIT(PADDED_INDEX))))
        return sm_fail(err, EINVAL,
                       "--name '%s' would give every split of a pipe the same name; put {##} in it",
                       SM_ESCAPED(settings->name));
    if (!used && get_plan_info(plan).split_total > 1 && !sm_plan_has_directories(plan) &&
        !settings->sources)
        return fail_duplicate_name(settings->name, err);
    return check_names_differ(settings, plan, err);
}
