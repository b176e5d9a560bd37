/* Lookups are lock-free. A table replaced by a resize is therefore retained for concurrent readers,
 * and a failed lookup is repeated under the lock. */
#include "partition/key_dictionary.h"

#include "base/compare.h"
#include "base/lock_guard.h"

#include <stdatomic.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

enum { MAX_KEYS = 1000000, FIRST_SLOT_COUNT = 4096 };

constexpr size_t MAX_KEY_BYTES = 256 * SM_MIB;

/* The first and last bytes of a key, which with its size determine a key of up to SHORT_KEY_SIZE.
 */
struct key_ends {
    uint64_t first;
    uint64_t last;
};

constexpr size_t SHORT_KEY_SIZE = sizeof(struct key_ends);

struct entry {
    struct key_ends ends;
    uint32_t id;
    uint32_t size;
    char text[];
};

struct table {
    struct table *previous;
    size_t slot_count; /* a power of two */
    struct entry *_Atomic slots[];
};

struct sm_key_dictionary {
    struct table *_Atomic table;
    pthread_mutex_t lock; /* serializes insertions */
    SM_ARRAY(struct entry *) entries;
    size_t key_bytes;
};

static struct sm_bytes get_key(const struct entry *entry)
{
    return (struct sm_bytes){entry->text, entry->size};
}

[[gnu::always_inline]] static inline struct key_ends load_ends(struct sm_bytes key)
{
    const unsigned char *bytes = (const unsigned char *)key.data;
    struct key_ends ends = {};

    if (key.size >= 8) {
        memcpy(&ends.first, bytes, 8);
        memcpy(&ends.last, bytes + key.size - 8, 8);
    } else if (key.size >= 4) {
        memcpy(&ends.first, bytes, 4);
        memcpy(&ends.last, bytes + key.size - 4, 4);
    } else if (key.size) {
        ends =
            (struct key_ends){bytes[0] | (uint64_t)bytes[key.size / 2] << 8, bytes[key.size - 1]};
    }
    return ends;
}

/* Returns the entry of `key`, or null with `*slot` set to the empty slot for it. Most keys are
 * short, and are hashed and compared with no call. */
[[gnu::always_inline]] static inline struct entry *find_entry(struct table *table,
                                                              struct sm_bytes key, size_t *slot)
{
    struct key_ends ends = load_ends(key);
    bool is_short = key.size <= SHORT_KEY_SIZE;
    uint64_t words[] = {ends.first + key.size, ends.last};

    for (*slot = is_short ? XXH3_64bits(words, sizeof words) : XXH3_64bits(key.data, key.size);;
         ++*slot) {
        struct entry *entry = table->slots[ *slot &= table->slot_count - 1];
        if (!entry || (entry->size == key.size && entry->ends.first == ends.first &&
                       entry->ends.last == ends.last &&
                       (is_short || memcmp(entry->text, key.data, key.size) == 0)))
            return entry;
    }
}

static int grow_table(struct sm_key_dictionary *dictionary, struct sm_error *err)
{
    struct table *old = dictionary->table;
    size_t slot_count = old ? 2 * old->slot_count : FIRST_SLOT_COUNT;
    struct table *table = sm_new(1, sizeof *table + slot_count * sizeof table->slots[0], err);

    if (!table)
        return -1;
    table->previous = old;
    table->slot_count = slot_count;
    for (size_t i = 0, slot = 0; i < dictionary->entries.count; i++) {
        (void)find_entry(table, get_key(dictionary->entries.items[i]), &slot);
        table->slots[slot] = dictionary->entries.items[i];
    }
    dictionary->table = table;
    return 0;
}

struct sm_key_dictionary *sm_key_dictionary_new(struct sm_error *err)
{
    struct sm_key_dictionary *dictionary = sm_new(1, sizeof *dictionary, err);

    if (!dictionary || grow_table(dictionary, err) < 0) {
        free(dictionary);
        return nullptr;
    }
    dictionary->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    return dictionary;
}

void sm_key_dictionary_free(struct sm_key_dictionary *dictionary)
{
    if (!dictionary)
        return;
    for (struct table *table = dictionary->table, *next; table; table = next) {
        next = table->previous;
        free(table);
    }
    for (size_t i = 0; i < dictionary->entries.count; i++)
        free(dictionary->entries.items[i]);
    free(dictionary->entries.items);
    free(dictionary);
}

/* Returns the entry of `key`, inserting it if absent, or null with `err` filled. */
[[gnu::noinline]] static struct entry *insert_key(struct sm_key_dictionary *dictionary,
                                                  struct sm_bytes key, struct sm_error *err)
{
    size_t slot = 0;

    SM_LOCK_GUARD(&dictionary->lock);
    if (2 * dictionary->entries.count >= dictionary->table->slot_count &&
        grow_table(dictionary, err) < 0)
        return nullptr;

    struct entry *entry = find_entry(dictionary->table, key, &slot);
    bool is_full = dictionary->entries.count == MAX_KEYS;

    if (entry)
        return entry;
    if (is_full || key.size > MAX_KEY_BYTES - dictionary->key_bytes) {
        (void)sm_fail(err, E2BIG,
                      "--key finds more than %s distinct keys, too many for a split each; add -n "
                      "N to share them out among N splits",
                      is_full ? "a million" : "256 MiB of");
        return nullptr;
    }
    entry = sm_new(1, sizeof *entry + key.size, err);
    if (!entry || SM_PUSH(dictionary->entries, err, entry) < 0) {
        free(entry);
        return nullptr;
    }
    entry->id = (uint32_t)dictionary->entries.count - 1;
    entry->ends = load_ends(key);
    entry->size = (uint32_t)key.size;
    memcpy(entry->text, key.data, key.size);
    dictionary->key_bytes += key.size;
    dictionary->table->slots[slot] = entry;
    return entry;
}

[[gnu::flatten]] int sm_key_dictionary_intern(struct sm_key_dictionary *dictionary,
                                              struct sm_bytes key, uint64_t *id,
                                              struct sm_error *err)
{
    size_t slot = 0;
    struct entry *entry = find_entry(dictionary->table, key, &slot);

    if (!entry && !(entry = insert_key(dictionary, key, err)))
        return -1;
    *id = entry->id;
    return 0;
}

static int compare_entries(const void *a, const void *b)
{
    return sm_bytes_compare(get_key(*(struct entry *const *)a), get_key(*(struct entry *const *)b));
}

uint32_t *sm_key_dictionary_rank(struct sm_key_dictionary *dictionary, struct sm_key_list *list,
                                 struct sm_error *err)
{
    struct entry **entries = dictionary->entries.items;
    size_t count = dictionary->entries.count;
    uint32_t *ranks = sm_new(count + 1, sizeof *ranks, err);
    int result = ranks ? 0 : -1;

    SM_SORT(dictionary->entries, compare_entries);
    for (uint32_t i = 0; result == 0 && i < count; i++) {
        ranks[entries[i]->id] = i;
        sm_buffer_add(&list->text, entries[i]->text, entries[i]->size);
        result = SM_PUSH(list->ends, err, list->text.size);
    }
    if (result == 0 && sm_buffer_check(&list->text, err) == 0)
        return ranks;
    free(ranks);
    return nullptr;
}
