#include "partition/tar_members.h"

#include "format/builtin_hooks.h"
#include "format/common/rules.h"
#include "source/extent_map.h"

#include <search.h>
#include <stdio.h>
#include <tar.h>
#include <xxhash.h>

/* From the end of a header block back to its typeflag. */
enum { TYPEFLAG_DISTANCE = 512 - 156 };

struct member {
    XXH128_hash_t name_hash; /* first, as it is the key of the tree */
    const struct sm_file *file;
};

bool sm_tar_members_need_check(const struct sm_file *file)
{
    return sm_get_rules(file->keyed.options).checks_tar_members &&
           file->source.ops != &sm_extent_map_ops &&
           sm_get_builtin_hooks(file->format->name)->has_named_members;
}

void sm_tar_members_free(struct sm_tar_members *members)
{
    tdestroy(members->tree, free);
}

/* Sets `*other_file` to the file that already has a member of that name, or to null. */
static int insert_name(struct sm_tar_members *members, const struct sm_file *file,
                       struct sm_bytes name, const struct sm_file **other_file,
                       struct sm_error *err)
{
    struct member *member = sm_new(1, sizeof *member, err);

    if (!member)
        return -1;
    *member = (struct member){XXH3_128bits(name.data, name.size), file};
    pthread_mutex_lock(&members->lock);
    struct member **node = (struct member **)tsearch(member, &members->tree, XXH128_cmp);
    const struct member *stored = node ? *node : nullptr;
    pthread_mutex_unlock(&members->lock);

    *other_file = stored && stored != member ? stored->file : nullptr;
    if (stored != member)
        free(member);
    return stored ? 0 : sm_fail_memory(err);
}

int sm_tar_members_add(struct sm_tar_members *members, const struct sm_file *file,
                       const struct sm_record *record, struct sm_error *err)
{
    char type = record->value.size ? REGTYPE : record->value.data[-TYPEFLAG_DISTANCE];
    const struct sm_file *other_file = nullptr;
    char name[256];

    if (type != LNKTYPE && type != DIRTYPE && !members->allows_equal_names &&
        insert_name(members, file, record->key, &other_file, err) < 0)
        return -1;
    if (type != LNKTYPE && !other_file)
        return 0;

    (void)snprintf(name, sizeof name, "%.*s", (int)record->key.size, record->key.data);
    if (other_file)
        return sm_fail_in(err, ENOTSUP, file->source.path,
                          "at byte %" PRIu64 ": the member name '%s' also occurs in %s, and %s "
                          "could make the two one sample; give the members unique names, as with "
                          "tar --transform%s",
                          record->offset, SM_ESCAPED(name), SM_ESCAPED(other_file->source.path),
                          members->option,
                          other_file == file ? "" : ", or reorder one archive at a time");
    return sm_fail_in(err, ENOTSUP, file->source.path,
                      "at byte %" PRIu64 ": the member '%s' is a hard link, and %s could separate "
                      "it from its target; create the archive with tar --hard-dereference",
                      record->offset, SM_ESCAPED(name), members->option);
}
