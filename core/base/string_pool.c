#include "base/string_pool.h"

#include "base/lock_guard.h"

enum { RECENT_COPIES = 8 };

static int add_copy(struct sm_string_pool *pool, struct sm_bytes *bytes, struct sm_error *err)
{
    size_t count = pool->copies.count;

    for (size_t i = count - MIN(count, RECENT_COPIES); i < count; i++) {
        if (sm_bytes_equal(pool->copies.items[i], *bytes)) {
            *bytes = pool->copies.items[i];
            return 0;
        }
    }
    char *copy = sm_new(bytes->size + 1, 1, err);
    if (!copy || SM_PUSH(pool->copies, err, (struct sm_bytes){copy, bytes->size}) < 0) {
        free(copy);
        return -1;
    }
    bytes->data = memcpy(copy, bytes->data, bytes->size);
    return 0;
}

int sm_string_pool_intern(struct sm_string_pool *pool, struct sm_bytes *bytes, struct sm_error *err)
{
    if (!bytes->size) {
        bytes->data = "";
        return 0;
    }
    SM_LOCK_GUARD(&pool->lock);
    return add_copy(pool, bytes, err);
}

void sm_string_pool_free(struct sm_string_pool *pool)
{
    for (size_t i = 0; i < pool->copies.count; i++)
        free((void *)pool->copies.items[i].data);
    free(pool->copies.items);
}
