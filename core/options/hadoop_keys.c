/* Translates Hadoop configuration keys, given with -D, into options. */
#include "options/options.h"

#include <strings.h>

#define FILE_INPUT "mapreduce.input.fileinputformat."

/* Stands for no limit, and is within the range of every option. */
#define LARGEST "1000000000000000000"

struct hadoop_key {
    const char *names; /* the current name, then deprecated ones */
    const char *option;
    const char *below_one; /* if not null, replaces 0 and below */
    bool is_clamped;       /* to LARGEST, since Hadoop's default is the largest long */
    const char *if_true;   /* if not null, the key is a boolean, and this is the value for true */
};

static const struct hadoop_key table[] = {
    {"fs.local.block.size dfs.blocksize dfs.block.size", .option = "split-size"},
    {FILE_INPUT "split.minsize mapred.min.split.size", "min-split-size", .below_one = "1",
     .is_clamped = true},
    {FILE_INPUT "split.maxsize mapred.max.split.size", "max-split-size", .below_one = "1",
     .is_clamped = true},
    {FILE_INPUT "input.dir.recursive mapred.input.dir.recursive", "subdirectories",
     .if_true = "descend"},
    {FILE_INPUT "input.dir.nonrecursive.ignore.subdirs", "subdirectories", .if_true = "skip"},
    {"mapreduce.job.maps mapred.map.tasks", "maps", .below_one = "1"},
    {"mapreduce.input.lineinputformat.linespermap mapred.line.input.format.linespermap", "records",
     .below_one = LARGEST},
    {"textinputformat.record.delimiter", .option = "record-delimiter"},
    {"mapreduce.input.linerecordreader.line.maxlength mapred.linerecordreader.maxlength",
     .option = "max-line-length"},
    {"mapreduce.input.keyvaluelinerecordreader.key.value.separator "
     "key.value.separator.in.input.line",
     .option = "separator"},
    {"fixedlengthinputformat.record.length", .option = "record-length"},
};

static bool has_word(const char *words, struct sm_bytes word)
{
    for (size_t size = 0; *words; words += size + (words[size] == ' ')) {
        size = strcspn(words, " ");
        if (sm_bytes_equal((struct sm_bytes){words, size}, word))
            return true;
    }
    return false;
}

static const char *limit_number(const struct hadoop_key *key, const char *value)
{
    char *end = nullptr;
    long long number = strtoll(value, &end, 10);

    if (end == value || *end)
        return value;
    if (key->below_one && number < 1)
        return key->below_one;
    return key->is_clamped && number > strtoll(LARGEST, nullptr, 10) ? LARGEST : value;
}

int sm_hadoop_translate(const char *subdirectories, const char *definition, const char **name,
                        const char **translated, struct sm_error *err)
{
    const char *equals = strchr(definition, '=');

    if (!equals)
        return sm_fail(err, EINVAL, "-D takes KEY=VALUE; not '%s'", SM_ESCAPED(definition));
    for (const struct hadoop_key *key = table; key < table + SM_COUNT(table); key++) {
        if (!has_word(key->names, (struct sm_bytes){definition, (size_t)(equals - definition)}))
            continue;
        const char *value = equals + 1;

        *name = key->option;
        if (!key->if_true)
            *translated = limit_number(key, value);
        else if (strcasecmp(value, "true") == 0)
            *translated = strcmp(subdirectories, "descend") != 0 ? key->if_true : nullptr;
        else if (strcasecmp(value, "false") == 0)
            *translated = nullptr;
        else
            return sm_fail(err, EINVAL, "-D %s: the value is true or false",
                           SM_ESCAPED(definition));
        return 0;
    }
    return sm_fail(err, EINVAL, "-D %s: not one of Hadoop's keys for splitting or reading input",
                   SM_ESCAPED(definition));
}
