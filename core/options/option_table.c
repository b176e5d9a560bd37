/* The option table, and the parsers of option values. */
#include "format/builtin_list.h"
#include "options/options.h"

#include <ctype.h>
#include <stddef.h>
#include <strings.h>

/* Parses `value` into `field`. Returns null, or a description of the expected value. */
typedef const char *parse_function(const struct sm_option *option, const char *value, void *field);

struct row {
    struct sm_option option;
    enum sm_scope scope;
    parse_function *parse;
    size_t field;
    uint64_t min; /* for numbers and sizes */
    uint64_t max;
};

constexpr uint64_t MAX_VALUE = (uint64_t)INT64_MAX / 4;
constexpr uint64_t MILLION = 1'000'000;

static const char out_of_memory[] = "";

static const char *parse_switch(const struct sm_option *, const char *, void *field)
{
    *(bool *)field = true;
    return nullptr;
}

static const char *parse_string(const struct sm_option *, const char *value, void *field)
{
    *(const char **)field = value;
    return *value ? nullptr : "a value that is not empty";
}

static const char *parse_pattern(const struct sm_option *, const char *value, void *field)
{
    struct sm_error err;

    return sm_string_list_add(field, value, &err) < 0 ? out_of_memory : nullptr;
}

static const char *parse_choice(const struct sm_option *option, const char *value, void *field)
{
    const char *choice = option->choices;

    for (int number = 0; *choice; number++) {
        size_t size = strcspn(choice, " ");
        if (strlen(value) == size && strncasecmp(value, choice, size) == 0) {
            *(int *)field = number;
            return nullptr;
        }
        choice += size + (choice[size] == ' ');
    }
    return "one of its words";
}

static bool is_within_limits(const struct sm_option *option, uint64_t number)
{
    const struct row *row = (const struct row *)option;

    return number >= row->min && number <= row->max;
}

static const char *parse_number(const struct sm_option *option, const char *value, void *field)
{
    uint64_t *number = field;
    bool valid = sm_read_number(&value, number);
    uint64_t factor = *value == 'k' || *value == 'K' ? 1000 : *value == 'M' ? MILLION : 1;

    if (valid && *number > MAX_VALUE / factor)
        return "a whole number below 2^61";
    valid = valid && !value[factor > 1] && is_within_limits(option, *number *= factor);
    return valid ? nullptr : "a whole number";
}

static const char *parse_size(const struct sm_option *option, const char *value, void *field)
{
    static const char expected[] = "a size such as 4096, 64M or 1.5G";
    static const char units[] = "kmgt";
    uint64_t whole = 0;
    uint64_t fraction = 0;
    uint64_t denominator = 1;
    unsigned shift = 0;

    if (!sm_read_number(&value, &whole))
        return expected;
    if (*value == '.')
        for (value++; isdigit((unsigned char)*value) && denominator < MILLION; denominator *= 10)
            fraction = fraction * 10 + (uint64_t)(*value++ - '0');
    const char *unit = *value ? strchr(units, tolower((unsigned char)*value)) : nullptr;
    if (unit) {
        shift = 10 * (unsigned)(unit - units + 1);
        value += strcasecmp(value + 1, "ib") == 0 ? 2 : 1;
    }
    if ((*value && strcasecmp(value, "b") != 0) || whole > MAX_VALUE >> shift ||
        (fraction && !unit))
        return expected;
    *(uint64_t *)field = (whole << shift) + (fraction << shift) / denominator;
    return is_within_limits(option, *(uint64_t *)field) ? nullptr : expected;
}

static const char *parse_bytes(const struct sm_option *, const char *value, void *field)
{
    static const char expected[] = "some bytes, with \\n \\r \\t \\0 \\\\ or \\xHH as escapes";
    static const char names[] = "nrt0\\";
    struct sm_buffer *bytes = field;

    for (bytes->size = 0; *value; value++) {
        char byte = *value;
        if (byte == '\\' && value[1]) {
            const char *name = strchr(names, *++value);
            if (name) {
                byte = "\n\r\t\0\\"[name - names];
            } else if (*value == 'x' && isxdigit((unsigned char)value[1]) &&
                       isxdigit((unsigned char)value[2])) {
                byte = (char)strtol((char[]){value[1], value[2], '\0'}, nullptr, 16);
                value += 2;
            } else {
                return expected;
            }
        }
        sm_buffer_add(bytes, &byte, 1);
    }
    if (bytes->failed)
        return out_of_memory;
    return bytes->size ? nullptr : expected;
}

static const char *parse_byte(const struct sm_option *option, const char *value, void *field)
{
    SM_AUTO_FREE struct sm_buffer bytes = {};

    *(int *)field = SM_NO_BYTE;
    if (strcasecmp(value, "none") == 0)
        return nullptr;
    const char *problem = parse_bytes(option, value, &bytes);
    if (problem || bytes.size != 1)
        return problem == out_of_memory ? problem : "one byte, or none";
    *(int *)field = (unsigned char)bytes.data[0];
    return nullptr;
}

static const char *parse_selection(const struct sm_option *, const char *value, void *field)
{
    struct sm_error err;
    int parsed = sm_index_set_parse(field, value, &err);

    return parsed < 0 ? out_of_memory
           : parsed   ? nullptr
                      : "split numbers such as 3, 0-7,12, 5- or 3::8";
}

/* If `*value` starts with NAME=, appends NAME to `names` and advances past the sign. Names become
 * directories, so they must differ on a file system that ignores case. */
static const char *read_set_name(const char **value, sm_string_list *names)
{
    size_t size = strcspn(*value, "=,:");
    struct sm_error err;

    if ((*value)[size] != '=' || !size)
        return nullptr;
    char *name = strndup(*value, size);
    if (!name || SM_PUSH(*names, &err, name) < 0) {
        free(name);
        return out_of_memory;
    }
    *value += size + 1;
    for (size_t i = 0; i + 1 < names->count; i++)
        if (strcasecmp(names->items[i], name) == 0)
            return "a different name for each weight";
    return nullptr;
}

/* Parses a decimal such as 2, 2.5 or .5 as a number of millionths, and advances `*text` past at
 * most six fraction digits. Returns false if there is no digit, or it is above MAX_VALUE. */
static bool read_millionths(const char **text, uint64_t *number)
{
    uint64_t whole = 0;

    if (!sm_read_number(text, &whole) && (**text != '.' || !isdigit((unsigned char)(*text)[1])))
        return false;
    *number = whole * MILLION;
    if (**text == '.') {
        ++*text;
        for (uint64_t unit = MILLION / 10; unit && isdigit((unsigned char)**text); unit /= 10)
            *number += unit * (uint64_t)(*(*text)++ - '0');
    }
    return whole <= MAX_VALUE / MILLION && *number <= MAX_VALUE;
}

static const char *parse_weights(const struct sm_option *, const char *value, void *field)
{
    static const char expected[] =
        "numbers with commas between, such as 90,5,5 or train=0.8,test=0.2";
    sm_weights *sums = field;
    struct sm_error err;
    uint64_t sum = 0;

    do {
        const char *problem = read_set_name(&value, &sums->names);
        uint64_t weight = 0;

        if (problem)
            return problem;
        if (!read_millionths(&value, &weight) || weight > MAX_VALUE - sum ||
            (*value && !strchr(",:", *value)))
            return expected;
        sum += weight;
        if (SM_PUSH(*sums, &err, sum) < 0)
            return out_of_memory;
    } while (*value++);
    if (sums->names.count && sums->names.count != sums->count)
        return "a name for every weight or for none";
    return sum ? nullptr : expected;
}

static const char *parse_sample(const struct sm_option *option, const char *value, void *field)
{
    static const char expected[] = "a count such as 10k, or a percentage such as 0.5% up to 100%";
    struct sm_sample_size *size = field;

    *size = (struct sm_sample_size){.text = value};
    if (!strchr(value, '%'))
        return parse_number(option, value, &size->count) ? expected : nullptr;
    if (!read_millionths(&value, &size->share) || strcmp(value, "%") != 0)
        return expected;
    return size->share && size->share <= SM_WHOLE_SHARE ? nullptr : expected;
}

static const char splitting[] = SM_GROUP_SPLITTING;
static const char records[] = "Records";
static const char listing[] = "Listing";
static const char hadoop[] = "Hadoop";
static const char plans[] = "Plans";
static const char resources[] = SM_GROUP_RESOURCES;

#define AT(field) offsetof(struct sm_settings, field)

/* clang-format off */
static const struct row table[] = {
    {{"split-size", 's', "SIZE", nullptr, splitting,
      "cut each file about this often, in stored bytes (64M; 32M with --hadoop)"},
     SM_SCOPE_SPLITS, parse_size, AT(split_size), 1, MAX_VALUE},
    {{"min-split-size", 0, "SIZE", nullptr, splitting, "raise the split size to at least this"},
     SM_SCOPE_SPLITS, parse_size, AT(min_split_size), 0, MAX_VALUE},
    {{"max-split-size", 0, "SIZE", nullptr, splitting, "lower the split size to at most this"},
     SM_SCOPE_SPLITS, parse_size, AT(max_split_size), 1, MAX_VALUE},
    {{"whole-files", 0, nullptr, nullptr, splitting, "never cut a file"},
     SM_SCOPE_SPLITS, parse_switch, AT(whole_files), 0, 0},
    {{"combine", 0, nullptr, nullptr, splitting, "pack small files into shared splits"},
     SM_SCOPE_SPLITS, parse_switch, AT(combine), 0, 0},
    {{"splits", 'n', "N", nullptr, splitting, "make exactly N splits of the whole input"},
     SM_SCOPE_SPLITS, parse_number, AT(splits), 1, MAX_VALUE},
    {{"by", 0, "UNIT", "bytes records turns", splitting,
      "make the splits of -n even in stored bytes (the default) or records, or assign records round-robin"},
     SM_SCOPE_SPLITS, parse_choice, AT(by), 0, 0},
    {{"group-by", 0, "KEY", nullptr, splitting,
      "never part neighbours with one KEY: a column, member, field or ~REGEX; or none"},
     SM_SCOPE_SPLITS, parse_string, AT(group_by), 0, 0},
    {{"per-file", 0, nullptr, nullptr, splitting, "apply -n to each file or pair"},
     SM_SCOPE_SPLITS, parse_switch, AT(per_file), 0, 0},
    {{"records", 'l', "N", nullptr, splitting, "put N records in each split; 10k and 2M count too"},
     SM_SCOPE_SPLITS, parse_number, AT(records), 1, MAX_VALUE},
    {{"max-bytes", 'C', "SIZE", nullptr, splitting,
      "put in each split as many records as fit in SIZE decoded bytes, header included"},
     SM_SCOPE_SPLITS, parse_size, AT(max_bytes), 1, MAX_VALUE},
    {{"key", 0, "KEY", nullptr, splitting,
      "put all records with one KEY in one split: a split for each, or with -n by its hash"},
     SM_SCOPE_SPLITS, parse_string, AT(key), 0, 0},
    {{"partition-by", 0, "COLUMNS", nullptr, splitting,
      "put each record in the Hive directory of its values, as in country=BR/dt=2026-01-01"},
     SM_SCOPE_SPLITS, parse_string, AT(partition_by), 0, 0},
    {{"weights", 0, "LIST", nullptr, splitting,
      "draw each record, or each --key, into one of these shares: 90,5,5 or train=90,val=5,test=5"},
     SM_SCOPE_SPLITS, parse_weights, AT(weights), 0, 0},
    {{"shuffle", 0, nullptr, nullptr, splitting, "put the whole input in a random order before splitting it"},
     SM_SCOPE_SPLITS, parse_switch, AT(shuffle), 0, 0},
    {{"seed", 0, "N", nullptr, splitting, "fix the draws of --sample, --shuffle and --weights (0)"},
     SM_SCOPE_SPLITS, parse_number, AT(seed), 0, MAX_VALUE},

    {{"sample", 0, "SIZE", nullptr, records,
      "take a random 1% or exactly 10k of the records, or of the keys of --key, before splitting"},
     SM_SCOPE_SPLITS, parse_sample, AT(sample), 1, MAX_VALUE},
    {{"paired", 0, nullptr, nullptr, records, "cut the files of R1, R2 and further mates at the same reads"},
     SM_SCOPE_RECORDS, parse_switch, AT(parsing.paired), 0, 0},
    {{"format", 0, "NAME", SM_FORMAT_NAMES, records,
      "read every file in this format, whatever its name and content"},
     SM_SCOPE_RECORDS, parse_string, AT(format), 0, 0},
    {{"header", 0, "N", nullptr, records, "repeat the first N records in every split (0: none)"},
     SM_SCOPE_RECORDS, parse_number, AT(parsing.header_records), 0, MAX_VALUE},
    {{"record-delimiter", 0, "BYTES", nullptr, records, "end records with BYTES, not with a newline"},
     SM_SCOPE_RECORDS, parse_bytes, AT(delimiter), 0, 0},
    {{"record-start", 0, "REGEX", nullptr, records, "start a record at each line that matches"},
     SM_SCOPE_RECORDS, parse_string, AT(record_start), 0, 0},
    {{"records-at", 0, "NAME", nullptr, records,
      "the JSON member that holds the array, or the XML element that is a record"},
     SM_SCOPE_RECORDS, parse_string, AT(records_at), 0, 0},
    {{"record-length", 0, "SIZE", nullptr, records, "read records of this fixed size"},
     SM_SCOPE_RECORDS, parse_size, AT(parsing.record_length), 1, MAX_VALUE},
    {{"separator", 0, "BYTES", nullptr, records,
      "what separates CSV fields (the file's own), or a key from its value (TAB)"},
     SM_SCOPE_RECORDS, parse_bytes, AT(separator), 0, 0},
    {{"quote", 0, "CHAR", nullptr, records, "the CSV quote, or none (the file's own)"},
     SM_SCOPE_RECORDS, parse_byte, AT(parsing.quote), 0, 0},
    {{"escape", 0, "CHAR", nullptr, records, "the CSV escape character, or none (the file's own)"},
     SM_SCOPE_RECORDS, parse_byte, AT(parsing.escape), 0, 0},
    {{"plugin", 0, "FILE", nullptr, records, "load a format from a shared object"},
     SM_SCOPE_RECORDS, parse_string, AT(plugin), 0, 0},
    {{"unit-size", 0, "SIZE", nullptr, records,
      "the grain by which compressed blocks are grouped; it moves cuts (256K)"},
     SM_SCOPE_SPLITS, parse_size, AT(unit_size), 1, SM_GIB},
    {{"max-line-length", 0, "SIZE", nullptr, records,
      "in record views, skip records of SIZE bytes or more, terminator included"},
     SM_SCOPE_SPLITS, parse_size, AT(max_line_length), 1, MAX_VALUE},
    {{"null", 'z', nullptr, nullptr, records, "end entries of records, keys and values with NUL"},
     SM_SCOPE_PROCESS, parse_switch, AT(null), 0, 0},

    {{"include", 0, "GLOB", nullptr, listing, "take only the files that match; may be repeated"},
     SM_SCOPE_LISTING, parse_pattern, AT(listing.include), 0, 0},
    {{"exclude", 0, "GLOB", nullptr, listing,
      "leave out the files and directories that match; may be repeated"},
     SM_SCOPE_LISTING, parse_pattern, AT(listing.exclude), 0, 0},
    {{"hidden", 0, nullptr, nullptr, listing, "keep names that start with _ or ., sidecars such as .tbi, and dataset metadata"},
     SM_SCOPE_LISTING, parse_switch, AT(listing.hidden), 0, 0},
    {{"subdirectories", 0, "ACTION", "descend skip refuse", listing,
      "what to do with them (descend; refuse with --hadoop)"},
     SM_SCOPE_LISTING, parse_choice, AT(subdirectories), 0, 0},
    {{"skip-unreadable", 0, nullptr, nullptr, listing,
      "leave out unreadable files, dangling links and link loops"},
     SM_SCOPE_LISTING, parse_switch, AT(listing.skip_unreadable), 0, 0},
    {{"growing", 0, nullptr, nullptr, listing,
      "let any file grow, as logs may; take the whole records that it has now"},
     SM_SCOPE_OVERRIDABLE, parse_switch, AT(growing), 0, 0},
    {{"stdin-name", 0, "NAME", nullptr, listing,
      "the file name of the input -, or of the only pipe, as in events.csv.gz"},
     SM_SCOPE_PROCESS, parse_string, AT(stdin_name), 0, 0},
    {{"drop-partitions", 0, nullptr, nullptr, listing,
      "treat NAME=VALUE directories as plain ones, and discard their columns"},
     SM_SCOPE_OVERRIDABLE, parse_switch, AT(listing.drop_partitions), 0, 0},
    {{"live-files", 0, nullptr, nullptr, listing,
      "assert that the inputs are the live files of a Delta, Iceberg or Hudi table"},
     SM_SCOPE_OVERRIDABLE, parse_switch, AT(listing.live_files), 0, 0},
    {{"confine", 0, nullptr, nullptr, listing, "treat links that lead out of an input as unreadable"},
     SM_SCOPE_PROCESS, parse_switch, AT(listing.confine), 0, 0},

    {{"hadoop", 0, nullptr, nullptr, hadoop, "give Hadoop's own answers where the defaults differ"},
     SM_SCOPE_RECORDS, parse_switch, AT(parsing.hadoop), 0, 0},
    {{"define", 'D', "KEY=VALUE", nullptr, hadoop, "set an option by its name in Hadoop"},
     SM_SCOPE_PROCESS, nullptr, 0, 0, 0},
    {{"maps", 0, "N", nullptr, hadoop, "aim at N splits or more, by the old API's formula"},
     SM_SCOPE_SPLITS, parse_number, AT(maps), 1, MAX_VALUE},
    {{"locations", 0, "FILE", nullptr, hadoop,
      "report hosts from this block map: path, offset, length, hosts"},
     SM_SCOPE_LISTING, parse_string, AT(locations), 0, 0},

    {{"rules", 0, "N", nullptr, plans, "list, detect and cut by version N of the rules (the latest)"},
     SM_SCOPE_LISTING, parse_number, AT(parsing.rules), 1, SM_RULES},
    {{"plan", 0, "FILE", nullptr, plans, "read a saved plan, or split descriptions, in place of INPUT"},
     SM_SCOPE_PROCESS, parse_string, AT(plan), 0, 0},
    {{"only", 0, "LIST", nullptr, plans, "take only these splits, as in 3, 0-7,12, 5- or 3::8 (from 3, every eighth)"},
     SM_SCOPE_PROCESS, parse_selection, AT(only), 0, 0},

    {{"memory", 0, "SIZE", nullptr, resources, "memory for decoded and rendered data (256M)"},
     SM_SCOPE_PROCESS, parse_size, AT(tuning.memory), 1, MAX_VALUE},
    {{"threads", 0, "N", nullptr, resources, "threads to plan, index and decode (the usable cores)"},
     SM_SCOPE_PROCESS, parse_number, AT(tuning.threads), 1, 4096},
    {{"cache-dir", 0, "DIR", nullptr, resources, "where indexes go ($XDG_CACHE_HOME/splitmount)"},
     SM_SCOPE_PROCESS, parse_string, AT(cache_dir), 0, 0},
    {{"cache-size", 0, "SIZE", nullptr, resources, "the most that indexes and kept scratch copies may take on disk (16G)"},
     SM_SCOPE_PROCESS, parse_size, AT(tuning.cache_size), 0, MAX_VALUE},
    {{"scratch", 0, "DIR", nullptr, resources, "where scratch copies go (the cache directory)"},
     SM_SCOPE_PROCESS, parse_string, AT(tuning.scratch), 0, 0},
    {{"keep-scratch", 0, nullptr, nullptr, resources,
      "keep the scratch copy of reordered input for later commands, as a saved plan does"},
     SM_SCOPE_PROCESS, parse_switch, AT(keep_scratch), 0, 0},
    {{"no-sign-request", 0, nullptr, nullptr, resources, "read a public S3 bucket, without credentials"},
     SM_SCOPE_PROCESS, parse_switch, AT(no_sign_request), 0, 0},
    {{"max-record-size", 0, "SIZE", nullptr, resources,
      "the longest record or header that may be held in memory (256M)"},
     SM_SCOPE_PROCESS, parse_size, AT(parsing.max_record_size), 1, MAX_VALUE},
    {{"checkpoint-size", 0, "SIZE", nullptr, resources,
      "the least decoded distance between gzip checkpoints (2M)"},
     SM_SCOPE_PROCESS, parse_size, AT(tuning.checkpoint_size), 1, MAX_VALUE},
    {{"page-size", 0, "SIZE", nullptr, resources, "how much is decoded at a time (256K)"},
     SM_SCOPE_PROCESS, parse_size, AT(tuning.page_size), 1, SM_GIB},
};
/* clang-format on */

const struct sm_option *sm_option_at(size_t row)
{
    return row < SM_COUNT(table) ? &table[row].option : nullptr;
}

bool sm_option_find(const char *name, struct sm_option_value *given)
{
    for (const struct row *row = table; row < table + SM_COUNT(table); row++) {
        if (strcmp(row->option.name, name) == 0) {
            *given = (struct sm_option_value){&row->option, row->scope, row->parse == parse_pattern,
                                              nullptr};
            return true;
        }
    }
    return false;
}

const struct sm_option_value *sm_options_find(const struct sm_options *options, const char *name)
{
    for (size_t i = 0; i < options->given.count; i++)
        if (strcmp(options->given.items[i].option->name, name) == 0)
            return &options->given.items[i];
    return nullptr;
}

int sm_settings_apply(struct sm_settings *settings, const struct sm_option *option,
                      const char *value, struct sm_error *err)
{
    const struct row *row = (const struct row *)option;
    const char *expected = row->parse(option, value, (char *)settings + row->field);

    if (!expected)
        return 0;
    if (expected == out_of_memory)
        return sm_fail_memory(err);
    if (row->parse == parse_choice)
        return sm_fail(err, EINVAL, "--%s takes one of: %s; not '%s'", option->name,
                       option->choices, SM_ESCAPED(value));
    if (row->max && row->max < MAX_VALUE)
        return sm_fail(err, EINVAL, "--%s takes %s, from %" PRIu64 " to %" PRIu64 "; not '%s'",
                       option->name, expected, row->min, row->max, SM_ESCAPED(value));
    return sm_fail(err, EINVAL, "--%s takes %s%s; not '%s'", option->name, expected,
                   row->min ? ", above 0" : "", SM_ESCAPED(value));
}
