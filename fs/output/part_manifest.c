#include "output/part_manifest.h"

#include <inttypes.h>

enum { DIGEST_COUNT = 3, FIELD_COUNT = 5 };

static uint64_t parse_hash(const char *text)
{
    return strtoull(text, nullptr, 16);
}

int part_manifest_load(struct storage *storage, struct part_manifest *manifest,
                       struct sm_error *err)
{
    int is_found = storage_get_strings(storage, PART_MANIFEST_NAME, &manifest->strings, err);
    char *const *fields = manifest->strings.items;
    size_t count = manifest->strings.count;

    if (is_found <= 0)
        return is_found;
    if (count % FIELD_COUNT != DIGEST_COUNT)
        return sm_fail_in(err, EBADMSG, storage->path,
                          PART_MANIFEST_NAME " is corrupt; remove the directory, and run again");
    manifest->digests =
        (struct job_digests){parse_hash(fields[0]), parse_hash(fields[1]), parse_hash(fields[2])};
    for (size_t first = DIGEST_COUNT; first < count; first += FIELD_COUNT) {
        struct part_record record = {parse_hash(fields[first]), parse_hash(fields[first + 1]),
                                     fields[first + 2], fields[first + 3], fields[first + 4]};

        if (SM_PUSH(manifest->records, err, record) < 0)
            return -1;
    }
    return 1;
}

static void append_hash(struct sm_buffer *out, uint64_t hash)
{
    sm_buffer_printf(out, "%016" PRIx64 "%c", hash, '\0');
}

void part_manifest_format(const struct part_manifest *manifest, struct sm_buffer *out)
{
    append_hash(out, manifest->digests.listing);
    append_hash(out, manifest->digests.settings);
    append_hash(out, manifest->digests.dependencies);
    for (size_t index = 0; index < manifest->records.count; index++) {
        const struct part_record *record = &manifest->records.items[index];

        append_hash(out, record->key);
        append_hash(out, record->origin);
        sm_buffer_printf(out, "%s%c%s%c%s%c", record->source, '\0', record->partition, '\0',
                         record->done_marker, '\0');
    }
}

void part_manifest_free(struct part_manifest *manifest)
{
    free(manifest->records.items);
    sm_string_list_free(&manifest->strings);
}
