#include "partition/draw_sample.h"

constexpr double MAX_FALSE_POSITIVE_RATE = 1e-9;

/* The Chernoff bound on the probability that a binomial count is at least as far from its mean as
 * `count` is. It is NaN if a factor overflows, which takes a deviation of over 80 sigma. */
static long double bound_tail_probability(int count, int total, long double probability)
{
    long double share = (long double)count / total;
    long double hit_factor = count ? __builtin_powil(probability / share, count) : 1;
    long double miss_factor =
        count < total ? __builtin_powil((1 - probability) / (1 - share), total - count) : 1;

    return hit_factor * miss_factor;
}

static int check_counts(const int *counts, int total, const struct sm_settings *settings,
                        struct sm_error *err)
{
    const uint64_t *sums = settings->weights.items;
    size_t split_count = settings->weights.count;

    for (size_t split = 0; total && split < split_count; split++) {
        long double probability =
            (long double)(sums[split] - (split ? sums[split - 1] : 0)) / sums[split_count - 1];

        if (bound_tail_probability(counts[split], total, probability) * 2 * split_count >=
            MAX_FALSE_POSITIVE_RATE)
            continue;
        return sm_fail(
            err, EINVAL,
            "--weights: split %zu would get %.3g%% of the keys, not %.3Lg%%, because the "
            "input was already selected by --weights with seed %" PRIu64
            "; give another --seed, such as --seed %" PRIu64,
            split, 100.0 * counts[split] / total, 100 * probability, settings->seed,
            settings->seed + 1);
    }
    return 0;
}

int sm_draw_sample_check(const struct sm_draw_sample *sample, const struct sm_settings *settings,
                         struct sm_error *err)
{
    SM_AUTO_FREE int *counts = sm_new(settings->weights.count, sizeof *counts, err);
    int total = 0;

    if (!counts)
        return -1;
    for (size_t i = 0; i < SM_COUNT(sample->slots); i++) {
        uint64_t rotated = sample->slots[i];
        uint64_t draw = rotated >> SM_DRAW_ROTATION | rotated << (64 - SM_DRAW_ROTATION);

        if (rotated) {
            counts[sm_find_weighted_split(&settings->weights, draw)]++;
            total++;
        }
    }
    return check_counts(counts, total, settings, err);
}
