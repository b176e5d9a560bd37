#include "output/name_case.h"

#include "common/split_iterator.h"

#include <limits.h>
#include <locale.h>
#include <wchar.h>
#include <wctype.h>

#define UPPER_CASE_STATE_DIRECTORY ".SPLITMOUNT"

/* Returns the next character of `*text` in lower case, and advances past it. A byte that is not
 * valid in the thread's locale stands for itself. */
static wint_t read_folded(const char **text)
{
    wchar_t character = 0;
    size_t size = mbrtowc(&character, *text, MB_LEN_MAX, &(mbstate_t){});

    if (size > MB_LEN_MAX)
        return (unsigned char)*(*text)++;
    *text += size;
    return towlower((wint_t)character);
}

static int compare_folded(const void *left, const void *right)
{
    const char *a = *(const char *const *)left;
    const char *b = *(const char *const *)right;

    for (;;) {
        wint_t x = read_folded(&a);
        wint_t y = read_folded(&b);

        if (x != y || !x)
            return (x > y) - (x < y);
    }
}

/* Sorts `paths`, and returns the index of one that differs from the previous only in case, or 0. */
static size_t find_collision(const char **paths, size_t count)
{
    qsort((void *)paths, count, sizeof *paths, compare_folded);
    for (size_t i = 1; i < count; i++)
        if (compare_folded((void *)&paths[i - 1], (void *)&paths[i]) == 0 &&
            strcmp(paths[i - 1], paths[i]) != 0)
            return i;
    return 0;
}

int check_directory_case(struct storage *storage, struct sm_plan *plan, struct sm_error *err)
{
    size_t count = get_plan_info(plan).split_count;

    if (storage->is_remote || !sm_plan_has_directories(plan) ||
        storage->exists(storage, UPPER_CASE_STATE_DIRECTORY, &(struct sm_error){}) <= 0)
        return 0;
    SM_AUTO_FREE const char **paths = (const char **)sm_new(count + 1, sizeof *paths, err);

    if (!paths)
        return -1;
    for (size_t i = 0; i < count; i++)
        paths[i] = sm_split_get_directory(plan, i);

    locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
    locale_t previous = uselocale(utf8);
    size_t index = find_collision(paths, count);

    uselocale(previous);
    if (utf8)
        freelocale(utf8);
    return index ? sm_fail_in(err, EEXIST, storage->path,
                              "this file system ignores case, so %s and %s would be one directory; "
                              "write to another file system",
                              SM_ESCAPED(paths[index - 1]), SM_ESCAPED(paths[index]))
                 : 0;
}
