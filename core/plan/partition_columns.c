#include "plan/partition_columns.h"

#include "base/parallel.h"
#include "boundary/scanner.h"
#include "format/builtin_hooks.h"
#include "format/common/key_extractor.h"
#include "partition/hive_key.h"

struct column_check {
    struct sm_buffer text; /* the partition's decoded names as a KEY */
    SM_ARRAY(struct sm_bytes) values;
    char *decoded_values; /* backs `values`, whose `data` is null for Hive's null */
    struct sm_key *key;
    struct sm_key_extractor *extractor;
    struct sm_scanner scanner;
};

static void free_check(struct column_check *check)
{
    sm_scanner_free(&check->scanner);
    sm_key_extractor_free(check->extractor);
    sm_key_free(check->key);
    free(check->decoded_values);
    free(check->values.items);
    sm_buffer_free(&check->text);
}

static int fail_missing_column(struct sm_error *err)
{
    return sm_fail(err, EINVAL, "a record lacks a column of its partition");
}

static int parse_partition(struct column_check *check, const char *partition, struct sm_error *err)
{
    char *out = check->decoded_values = sm_new(strlen(partition) + 1, 1, err);

    if (!out)
        return -1;
    for (const char *start = partition, *end; *start; start = end + (*end == '/')) {
        const char *value = strchr(start, '=') + 1;
        struct sm_bytes name =
            sm_hive_decode(out, (struct sm_bytes){start, (size_t)(value - 1 - start)});

        end = strchrnul(value, '/');
        sm_buffer_printf(&check->text, "%s\"%.*s\"", check->text.size ? "," : "", (int)name.size,
                         name.data ? name.data : "");
        struct sm_bytes decoded =
            sm_hive_decode(out, (struct sm_bytes){value, (size_t)(end - value)});

        out += decoded.size;
        if (SM_PUSH(check->values, err, decoded) < 0)
            return -1;
    }
    return sm_buffer_check(&check->text, err);
}

/* Writers disagree on whether an empty string is null, so those two match. */
static int check_record(struct column_check *check, const struct sm_record *record,
                        struct sm_error *err)
{
    if (sm_key_extractor_set_record(check->extractor, record, err) < 0)
        return -1;
    for (size_t i = 0; i < check->values.count; i++) {
        struct sm_bytes value;

        if (sm_key_extractor_get_column(check->extractor, i, &value, err) < 0)
            return -1;
        if (!sm_bytes_equal(value, check->values.items[i]))
            return fail_missing_column(err);
    }
    return 0;
}

/* Fails with EINVAL if file `number` lacks a column. */
static int check_file(void *dataset, size_t number, struct sm_error *err)
{
    struct sm_file *file = ((const struct sm_dataset *)dataset)->files.items[number];
    [[gnu::cleanup(free_check)]] struct column_check check = {};

    if (sm_file_check_error(file, err) < 0)
        return -1;
    if (file->is_empty || !file->has_body)
        return 0;
    if (!file->partition || file->layout.whole || file->format->opaque)
        return fail_missing_column(err);
    if (parse_partition(&check, file->partition, err) < 0 ||
        !(check.key = sm_key_compile("the partition", check.text.data, err)) ||
        !(check.extractor = sm_key_extractor_new(check.key, &file->keyed, err)))
        return -1;
    if (sm_key_extractor_count_columns(check.extractor) != check.values.count)
        return fail_missing_column(err);

    bool has_open_schema = sm_get_builtin_hooks(file->format->name)->has_open_schema;
    int result = 0;

    if (sm_scanner_start_on_body(&check.scanner, file, has_open_schema, err) < 0)
        return -1;
    while ((result = sm_scanner_next(&check.scanner, UINT64_MAX, err)) > 0) {
        auto records = &check.scanner.context.records;

        for (size_t i = 0; i < records->count; i++)
            if (check_record(&check, &records->items[i], err) < 0)
                return -1;
        if (records->count && !has_open_schema)
            return 0;
    }
    return result;
}

int sm_check_partition_columns(const struct sm_dataset *dataset, const struct sm_file *a,
                               const struct sm_file *b, const char *action, const char *remedy,
                               struct sm_error *err)
{
    if (sm_parallel_for(dataset->settings.tuning.threads, dataset->files.count, check_file,
                        (void *)dataset, err) == 0)
        return 0;
    if (err->code != EINVAL)
        return -1;
    return sm_fail(err, ENOTSUP,
                   "%s would mix the partitions %s and %s, whose values are only in the paths of "
                   "%s and %s; %s, or give --drop-partitions to discard those columns",
                   action, a->partition ? SM_ESCAPED(a->partition) : "(none)",
                   b->partition ? SM_ESCAPED(b->partition) : "(none)", SM_ESCAPED(a->source.path),
                   SM_ESCAPED(b->source.path), remedy);
}
