#include "cli/suggest.h"

#include "cli/option_table.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

enum { MAX_WORD_SIZE = 32 };

/* The fewest insertions, deletions, replacements and swaps of neighbours that turn `a` into `b`. */
static size_t get_edit_distance(const char *a, size_t a_size, const char *b, size_t b_size)
{
    size_t cost[MAX_WORD_SIZE + 1][MAX_WORD_SIZE + 1] = {{}};

    for (size_t i = 0; i <= a_size; i++) {
        for (size_t j = 0; j <= b_size; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            bool differ = tolower((unsigned char)a[i - 1]) != b[j - 1];

            cost[i][j] = MIN(cost[i - 1][j - 1] + differ, MIN(cost[i - 1][j], cost[i][j - 1]) + 1);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                cost[i][j] = MIN(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    }
    return cost[a_size][b_size];
}

/* Returns a lower score the closer `name` is to `input_name`, or SIZE_MAX if it is not close. */
static size_t get_score(const char *input_name, const char *name)
{
    size_t typed_size = strnlen(input_name, MAX_WORD_SIZE);
    size_t distance = get_edit_distance(input_name, typed_size, name, strnlen(name, MAX_WORD_SIZE));
    bool is_close =
        distance <= MAX(typed_size / 3, 1) || (typed_size >= 3 && strstr(name, input_name));

    /* Of equally near names, one that starts as typed wins: umount means unmount, not mount. */
    return is_close ? 2 * distance + (name[0] != input_name[0]) : SIZE_MAX;
}

/* Returns `name` if it is closer to `input_name` than `best`, which may be null; else `best`. */
static const char *choose_closer(const char *input_name, const char *best, const char *name)
{
    return get_score(input_name, name) < (best ? get_score(input_name, best) : SIZE_MAX) ? name
                                                                                         : best;
}

const char *suggest_command(const char *input_name)
{
    const char *best = nullptr;

    for (enum command command = 0; command < COMMAND_COUNT; command++)
        best = choose_closer(input_name, best, command_rows[command].name);
    return best;
}

const char *suggest_option(const char *input_name)
{
    const char *best = nullptr;

    for (size_t option = 0; get_option(option); option++)
        best = choose_closer(input_name, best, get_option(option)->name);
    return best;
}
