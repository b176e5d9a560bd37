#include "partition/partitioner.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

/* Index of the seed's output that initializes each partitioner's generator, so that their draws are
 * independent. */
enum { SHUFFLE_STREAM, WEIGHTS_STREAM };

/* Returns output `number` of SplitMix64, which is distinct for each `number`. */
static uint64_t generate_splitmix64(uint64_t state, uint64_t number)
{
    uint64_t bits = state + (number + 1) * 0x9e3779b97f4a7c15;

    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

static uint64_t draw_position(const struct sm_settings *settings, uint64_t number)
{
    return generate_splitmix64(generate_splitmix64(settings->seed, SHUFFLE_STREAM), number);
}

static uint64_t assign_round_robin(const struct sm_settings *settings, uint64_t number)
{
    return number % settings->splits;
}

static uint64_t draw_split(const struct sm_settings *settings, uint64_t number)
{
    return sm_find_weighted_split(
        &settings->weights,
        generate_splitmix64(generate_splitmix64(settings->seed, WEIGHTS_STREAM), number));
}

static int draw_key(const struct sm_partitioner_context *tag_context, struct sm_bytes key,
                    uint64_t *tag, struct sm_error *)
{
    uint64_t draw = XXH3_64bits_withSeed(key.data, key.size, tag_context->settings->seed);

    if (tag_context->draw_sample)
        sm_draw_sample_add(tag_context->draw_sample, draw);
    *tag = sm_find_weighted_split(&tag_context->settings->weights, draw);
    return 0;
}

/* HashPartitioner, on the hashCode of a Text. */
static int hash_as_hadoop(const struct sm_partitioner_context *tag_context, struct sm_bytes key,
                          uint64_t *tag, struct sm_error *)
{
    uint32_t hash = 1;

    for (size_t i = 0; i < key.size; i++)
        hash =
            31 * hash + (((unsigned char)key.data[i] ^ 0x80U) - 0x80U); /* Java has signed bytes */
    *tag = (hash & INT32_MAX) % tag_context->settings->splits;
    return 0;
}

static int hash_key(const struct sm_partitioner_context *tag_context, struct sm_bytes key,
                    uint64_t *tag, struct sm_error *)
{
    *tag = XXH3_64bits(key.data, key.size) % tag_context->settings->splits;
    return 0;
}

static int intern_key(const struct sm_partitioner_context *tag_context, struct sm_bytes key,
                      uint64_t *tag, struct sm_error *err)
{
    return sm_key_dictionary_intern(tag_context->dictionary, key, tag, err);
}

static int intern_directory(const struct sm_partitioner_context *tag_context, struct sm_bytes key,
                            uint64_t *tag, struct sm_error *err)
{
    if (sm_key_dictionary_intern(tag_context->dictionary, key, tag, err) == 0)
        return 0;
    return err->code != E2BIG
               ? -1
               : sm_fail(err, E2BIG,
                         "--partition-by finds more than a million partitions, or 256 MiB of their "
                         "names; give fewer columns, or use --key with -n N");
}

/* Bits of `required_options` and `excluded_options`. */
enum {
    SHUFFLE = 1,
    ROUND_ROBIN = 2,
    WEIGHTS = 4,
    KEY = 8,
    SPLITS = 16,
    HADOOP_HASH = 32,
    PARTITION_BY = 64
};

/* The options allow at most one that is dense. */
static const struct sm_partitioner partitioners[] = {
    {"shuffle", "--shuffle", SHUFFLE, .tag_by_number = draw_position},
    {"turns", "--by turns", ROUND_ROBIN, .is_dense = true, .tag_by_number = assign_round_robin},
    {"weights", "--weights", WEIGHTS, KEY, .is_dense = true, .tag_by_number = draw_split},
    {"weighted keys", "--weights", WEIGHTS | KEY, .is_dense = true, .tag_by_key = draw_key},
    {"hadoop hash", "--key", KEY | SPLITS | HADOOP_HASH, .is_dense = true,
     .tag_by_key = hash_as_hadoop},
    {"hash", "--key", KEY | SPLITS, HADOOP_HASH, .is_dense = true, .tag_by_key = hash_key},
    {"values", "--key", KEY, SPLITS | WEIGHTS, .is_dense = true, .lists_keys = true,
     .tag_by_key = intern_key},
    {"columns", "--partition-by", PARTITION_BY, .is_dense = true, .lists_keys = true,
     .has_hive_keys = true, .tag_by_key = intern_directory},
};

const struct sm_partitioner *sm_partitioner_next(const struct sm_settings *settings,
                                                 const struct sm_partitioner *previous)
{
    unsigned options = (settings->shuffle ? SHUFFLE : 0U) |
                       (settings->by == SM_BALANCE_ROUND_ROBIN ? ROUND_ROBIN : 0U) |
                       (settings->weights.count ? WEIGHTS : 0U) | (settings->key ? KEY : 0U) |
                       (settings->splits ? SPLITS : 0U) |
                       (settings->partition_by ? PARTITION_BY : 0U) |
                       (settings->rules.uses_hadoop_hash ? HADOOP_HASH : 0U);

    for (const struct sm_partitioner *partitioner = previous ? previous + 1 : partitioners;
         partitioner < partitioners + SM_COUNT(partitioners); partitioner++)
        if ((options & (partitioner->required_options | partitioner->excluded_options)) ==
            partitioner->required_options)
            return partitioner;
    return nullptr;
}
