#include "dataset/strata.h"

#include "format/common/file_name.h"

#include <ctype.h>
#include <xxhash.h>

enum { MIN_STRATUM_SIZE = 64 };

/* A number is a run of hexadecimal digits that has a decimal one. */
static uint64_t hash_without_numbers(const char *start, const char *end)
{
    uint64_t hash = 0;
    uint64_t hash_before_run = 0;
    bool is_in_number = false;

    for (const char *at = start; at < end; at++) {
        unsigned char byte = (unsigned char)*at;

        is_in_number = isdigit(byte) || (is_in_number && isxdigit(byte));
        hash = is_in_number ? hash_before_run : hash * 131 + byte;
        if (!isxdigit(byte))
            hash_before_run = hash;
    }
    return hash;
}

uint64_t sm_hash_series(const char *path)
{
    return hash_without_numbers(path, strchr(path, '\0'));
}

/* Includes the suffixes of a codec and of log rotation. */
static uint64_t hash_extension(const char *path)
{
    return sm_hash_series(sm_split_name(sm_bytes_of(basename(path))).extension.data);
}

static uint64_t hash_directory_and_extension(const char *path)
{
    return hash_without_numbers(path, basename(path)) * 131 + hash_extension(path);
}

/* The kinds of similarity between names, strictest first. Each applies to the files that the
 * earlier ones left outside any stratum. */
static uint64_t (*const name_hashers[])(const char *path) = {
    sm_hash_series, hash_directory_and_extension, hash_extension};

/* Sizes in one class are within a factor of four. Empty files have their own. */
static uint64_t get_size_class(uint64_t size)
{
    return size ? (uint64_t)(65 - __builtin_clzll(size)) / 2 : 0;
}

static int compare_keyed_files(const void *left, const void *right)
{
    const struct sm_keyed_file *a = left;
    const struct sm_keyed_file *b = right;

    if (a->key != b->key)
        return a->key < b->key ? -1 : 1;
    return (a->file->number > b->file->number) - (a->file->number < b->file->number);
}

void sm_sort_keyed_files(struct sm_keyed_file *files, size_t count)
{
    qsort(files, count, sizeof *files, compare_keyed_files);
}

size_t sm_measure_stratum(const struct sm_keyed_file *members, size_t count)
{
    size_t size = 1;

    while (size < count && members[size].key == members->key)
        size++;
    return size;
}

/* As sm_form_strata, by the size class and name_hashers[level] alone. */
static size_t form_strata_at_level(struct sm_keyed_file *members, size_t count, size_t level)
{
    size_t stratified_count = 0;

    for (size_t i = 0; i < count; i++) {
        const struct sm_source *source = &members[i].file->source;
        uint64_t words[] = {level, name_hashers[level](source->path),
                            get_size_class(source->identity.size)};

        members[i].key = XXH3_64bits(words, sizeof words);
    }
    sm_sort_keyed_files(members, count);
    for (size_t first = 0, size = 0; first < count; first += size) {
        size = sm_measure_stratum(members + first, count - first);
        for (size_t i = first; size >= MIN_STRATUM_SIZE && i < first + size; i++) {
            struct sm_keyed_file unstratified = members[stratified_count];

            members[stratified_count++] = members[i];
            members[i] = unstratified;
        }
    }
    return stratified_count;
}

size_t sm_form_strata(struct sm_keyed_file *members, size_t count)
{
    size_t stratified_count = 0;

    for (size_t level = 0;
         level < SM_COUNT(name_hashers) && count - stratified_count > SM_MAX_UNSTRATIFIED_FILES;
         level++)
        stratified_count +=
            form_strata_at_level(members + stratified_count, count - stratified_count, level);
    return stratified_count;
}
