#include "common/placeholder.h"

#include "base/key_name.h"
#include "common/file_util.h"

#include <ctype.h>

static const char *const spellings[PLACEHOLDER_COUNT] = {
    [SPLIT_FILE] = "{}",
    [SM_R1] = "{R1}",
    [SM_R2] = "{R2}",
    [SM_R3] = "{R3}",
    [SM_I1] = "{I1}",
    [SM_I2] = "{I2}",
    [SPLIT_DIRECTORY] = "{dir}",
    [SPLIT_INDEX] = "{#}",
    [PADDED_INDEX] = "{##}",
    [SOURCE_NAME] = "{#name}",
    [SPLIT_KEY] = "{#key}",
    [OUTPUT_PREFIX] = "{#out}",
    [WORKER_SLOT] = "{#slot}",
};

#define EXTRA_MATES (PLACEHOLDER_BIT(SM_R3) | PLACEHOLDER_BIT(SM_I1) | PLACEHOLDER_BIT(SM_I2))
#define FIRST_VERSION_PLACEHOLDERS ((PLACEHOLDER_BIT(PADDED_INDEX) - 1) & ~EXTRA_MATES)

/* Returns PLACEHOLDER_COUNT if none starts at `cursor`. */
static enum placeholder match_placeholder(const char *text, const char *cursor, unsigned known)
{
    enum placeholder found = 0;

    if (*cursor != '{' || (cursor > text && cursor[-1] == '$'))
        return PLACEHOLDER_COUNT;
    while (found < PLACEHOLDER_COUNT &&
           !(known & PLACEHOLDER_BIT(found) && starts_with(cursor, spellings[found])))
        found++;
    return found;
}

unsigned find_placeholders(const char *text, unsigned known)
{
    unsigned found = 0;

    for (const char *cursor = text; *cursor; cursor++)
        found |= PLACEHOLDER_BIT(match_placeholder(text, cursor, known));
    return found & known;
}

static unsigned get_known_placeholders(const struct run_settings *settings, struct sm_plan *plan)
{
    if (settings->no_replace)
        return 0;
    if (settings->job_version == 1)
        return FIRST_VERSION_PLACEHOLDERS;
    return ALL_PLACEHOLDERS & ~(get_plan_info(plan).mate_count > 1 ? 0 : EXTRA_MATES) &
           ~(settings->job_version == 2 ? PLACEHOLDER_BIT(WORKER_SLOT) : 0);
}

unsigned get_used_placeholders(const struct run_settings *settings, struct sm_plan *plan)
{
    unsigned known = get_known_placeholders(settings, plan);
    unsigned used = 0;

    for (size_t argument = 1; settings->command && settings->command[argument]; argument++)
        used |= find_placeholders(settings->command[argument], known);
    return used;
}

int check_placeholder_values(unsigned used, struct sm_plan *plan, struct sm_error *err)
{
    struct sm_plan_info info = get_plan_info(plan);
    struct split_iterator splits = ITERATE_SPLITS(plan);

    if (used & PLACEHOLDER_BIT(SPLIT_KEY) && !info.has_keys)
        return sm_fail(err, EINVAL, "{#key} needs --key, with no -n");
    for (struct split split; used & PLACEHOLDER_BIT(SOURCE_NAME) && next_split(&splits, &split);)
        if (!split.info.name)
            return sm_fail(err, EINVAL,
                           "split %zu has data from several files, so it has no {#name}; %s",
                           split.index,
                           info.is_reordered ? "use {##}, as reordering mixes files"
                                             : "--per-file keeps files apart");
    return 0;
}

static void append_value(const struct expansion *expansion, enum placeholder placeholder,
                         bool is_file_name, struct sm_buffer *out)
{
    const struct split *split = expansion->split;
    char escaped[SM_KEY_NAME_SIZE];

    if (placeholder == SPLIT_INDEX) {
        sm_buffer_printf(out, "%zu", split->index);
    } else if (placeholder == PADDED_INDEX) {
        sm_buffer_printf(out, "%s",
                         PAD_INDEX(split->index, expansion->index_width
                                                     ? expansion->index_width
                                                     : get_plan_info(split->plan).index_width));
    } else if (placeholder == SOURCE_NAME || placeholder == SPLIT_KEY) {
        struct sm_bytes text =
            placeholder == SPLIT_KEY ? split->info.key : sm_bytes_of(split->info.name);

        if (is_file_name)
            text = sm_bytes_of(sm_encode_key_name(escaped, text, split->index));
        sm_buffer_add(out, text.data, text.size);
    } else {
        sm_buffer_printf(out, "%s", expansion->paths[placeholder]);
    }
}

void expand_placeholders(const struct expansion *expansion, const char *text, struct sm_buffer *out)
{
    bool is_under_prefix = false;

    for (const char *cursor = text; *cursor;) {
        enum placeholder placeholder = match_placeholder(text, cursor, expansion->known);

        if (placeholder == PLACEHOLDER_COUNT) {
            is_under_prefix &= !isspace((unsigned char)*cursor);
            sm_buffer_add(out, cursor++, 1);
            continue;
        }
        append_value(expansion, placeholder, expansion->is_file_name || is_under_prefix, out);
        is_under_prefix |= placeholder == OUTPUT_PREFIX;
        cursor += strlen(spellings[placeholder]);
    }
    sm_buffer_printf(out, "%s", "");
}
