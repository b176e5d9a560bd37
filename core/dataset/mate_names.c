#include "dataset/mate_names.h"

#include <ctype.h>
#include <stdio.h>
#include <strings.h>

#define PUNCTUATION "._-"

const char *sm_mate_name(enum sm_mate mate)
{
    static const char *const names[] = {"", "R1", "R2", "R3", "I1", "I2"};

    return (size_t)mate < SM_COUNT(names) ? names[mate] : nullptr;
}

static bool has_r(const char *name, const char *digit)
{
    return digit > name && (digit[-1] == 'R' || digit[-1] == 'r');
}

/* Whether punctuation delimits the marker at `digit`. One of `letters` may follow the digit, as
 * Trimmomatic's P does. */
static bool is_delimited(const char *name, const char *digit, const char *letters)
{
    const char *marker = digit - has_r(name, digit);
    const char *after = digit + 1 + (digit[1] && strchr(letters, digit[1]));

    return strchr(PUNCTUATION, *after) && (marker == name || strchr(PUNCTUATION, marker[-1]));
}

static bool is_single_digit(const char *name, const char *digit)
{
    return !isdigit((unsigned char)digit[1]) &&
           (digit == name || !isdigit((unsigned char)digit[-1]));
}

static int compare_guesses(const void *a, const void *b)
{
    long x = ((const struct sm_mate_guess *)a)->rank;
    long y = ((const struct sm_mate_guess *)b)->rank;

    return (x < y) - (x > y);
}

size_t sm_guess_mates(const char *path, struct sm_mate_guess guesses[SM_MAX_GUESSES])
{
    const char *name = basename(path);
    size_t offsets[SM_MAX_MATE_MARKERS];
    size_t count = 0;

    for (const char *digit = name + strlen(name); digit-- > name && count < SM_MAX_MATE_MARKERS;)
        if (*digit == '1' && is_single_digit(name, digit))
            offsets[count++] = (size_t)(digit - path);
    size_t guess_count = ((size_t)1 << count) - 1;
    for (size_t set = 1; set <= guess_count; set++) {
        struct sm_mate_guess *guess = &guesses[set - 1];
        bool any_r = false;

        *guess = (struct sm_mate_guess){.is_delimited = true};
        for (size_t i = 0; i < count; i++) {
            if (!(set >> i & 1))
                continue;
            guess->offsets[guess->count++] = offsets[i];
            guess->is_delimited &= is_delimited(name, path + offsets[i], "Pp");
            any_r |= has_r(path, path + offsets[i]);
            guess->rank += (long)offsets[i];
        }
        /* Delimited markers come first, then those with an R, then fewer markers, then later ones.
         */
        guess->rank += ((2L * guess->is_delimited + any_r) * 8 - (long)guess->count) * 8 * PATH_MAX;
    }
    qsort(guesses, guess_count, sizeof *guesses, compare_guesses);
    return guess_count;
}

bool sm_guess_one_mate(const char *path, struct sm_mate_guess *guess)
{
    const char *name = basename(path);
    bool needs_r = strcasestr(name, "_R1") || strcasestr(name, "_R2");

    for (const char *digit = name + strlen(name); digit-- > name;) {
        if (*digit == '1' && is_delimited(name, digit, "") && (!needs_r || has_r(name, digit))) {
            *guess = (struct sm_mate_guess){{(size_t)(digit - path)}, 1, .is_delimited = true};
            return true;
        }
    }
    return false;
}

bool sm_build_mate_path(const char *path, const struct sm_mate_guess *guess, enum sm_mate mate,
                        char out[PATH_MAX])
{
    bool is_index = mate == SM_I1 || mate == SM_I2;
    bool has_letter = false;

    if (snprintf(out, PATH_MAX, "%s", path) >= PATH_MAX)
        return false;
    for (size_t i = 0; i < guess->count; i++) {
        char *digit = out + guess->offsets[i];

        *digit = "?12312"[mate];
        if (is_index && has_r(out, digit)) {
            digit[-1] = digit[-1] == 'R' ? 'I' : 'i';
            has_letter = true;
        }
    }
    return !is_index || has_letter;
}

bool sm_is_named_as_mate(const char *path)
{
    const char *name = basename(path);

    for (const char *digit = name; *digit; digit++)
        if (*digit >= '1' && *digit <= '4' && is_delimited(name, digit, "Pp"))
            return true;
    return false;
}

bool sm_is_named_unpaired(const char *path)
{
    const char *name = basename(path);

    for (const char *digit = name; *digit; digit++)
        if ((*digit == '1' || *digit == '2') && digit[1] == 'U' && is_delimited(name, digit, "U"))
            return true;
    return strcasestr(name, "unpaired") || strcasestr(name, "singleton") ||
           strcasestr(name, "orphan");
}

struct sm_bytes sm_get_sample_name(const char *first, const char *second)
{
    struct sm_bytes name = {basename(first), 0};
    const char *other = basename(second);

    while (name.data[name.size] && name.data[name.size] == other[name.size])
        name.size++;
    /* Strip the marker's letters, as in _R1 and _read1, if punctuation precedes them. */
    size_t start = name.size;
    while (start && !strchr(PUNCTUATION, name.data[start - 1]))
        start--;
    size_t letters = name.size - start;
    if (letters <= strlen("read") && strncasecmp(name.data + start, "read", letters) == 0)
        name.size = start;
    while (name.size && strchr(PUNCTUATION, name.data[name.size - 1]))
        name.size--;
    return name;
}
