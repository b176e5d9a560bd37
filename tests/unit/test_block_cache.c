/* Spilling in the block cache. Each object is cached whole, so no request is sent. */
#include "remote_source/block_store.h"
#include "stream/io_context.h"
#include "support/fixture.h"

#include <unistd.h>

enum { OBJECT_SIZE = 64 << 10, OBJECT_COUNT = 8, OBJECTS_IN_MEMORY = 2 };

static struct sm_io_context io;
static struct sm_remote_object *objects[OBJECT_COUNT];
static size_t write_count;
static bool should_writes_fail;

typeof(pwrite) __real_pwrite, __wrap_pwrite;

ssize_t __wrap_pwrite(int fd, const void *data, size_t size, off_t offset)
{
    assert_int_equal(pthread_mutex_trylock(&io.block_cache->lock), 0);
    pthread_mutex_unlock(&io.block_cache->lock);
    write_count++;
    errno = ENOSPC;
    return should_writes_fail ? -1 : __real_pwrite(fd, data, size, offset);
}

/* Every byte of an object equals its index. */
static void fill_cache(bool should_fail)
{
    static char content[OBJECT_SIZE];
    struct sm_error err;

    write_count = 0;
    should_writes_fail = should_fail;
    io = (struct sm_io_context){.runtime.tuning = {.memory = 4ULL * OBJECTS_IN_MEMORY * OBJECT_SIZE,
                                                   .threads = 1,
                                                   .page_size = OBJECT_SIZE,
                                                   .cache_size = SM_GIB}};
    assert_int_equal(sm_io_context_init(&io, SM_MIB, "cache", &err), 0);
    io.block_cache = sm_block_cache_new(&io.runtime, &io.store, true, &err);
    assert_non_null(io.block_cache);
    for (int index = 0; index < OBJECT_COUNT; index++) {
        memset(content, index, sizeof content);
        objects[index] = sm_block_cache_add_object(io.block_cache, "unused", "etag", nullptr,
                                                   OBJECT_SIZE, 0, &err);
        assert_non_null(objects[index]);
        assert_int_equal(sm_block_cache_store_head(objects[index],
                                                   (struct sm_bytes){content, OBJECT_SIZE}, &err),
                         0);
    }
}

static void test_spill_writes_do_not_hold_the_lock(void **)
{
    static char actual[OBJECT_SIZE], expected[OBJECT_SIZE];
    struct sm_error err;

    fill_cache(false);
    assert_int_equal(write_count, OBJECT_COUNT - OBJECTS_IN_MEMORY);
    for (int index = 0; index < OBJECT_COUNT; index++) {
        memset(expected, index, sizeof expected);
        assert_int_equal(sm_block_cache_read(objects[index], actual, OBJECT_SIZE, 0, &err), 0);
        assert_memory_equal(actual, expected, OBJECT_SIZE);
    }
    sm_io_context_free(&io);
}

static void test_failed_spill_drops_the_block(void **)
{
    fill_cache(true);
    assert_int_equal(write_count, 1);
    for (int index = 0; index < OBJECT_COUNT; index++)
        assert_int_equal(objects[index]->blocks.items[0]->state,
                         index < OBJECT_COUNT - OBJECTS_IN_MEMORY ? BLOCK_DROPPED : BLOCK_READY);
    sm_io_context_free(&io);
}

int main()
{
    const struct CMUnitTest tests[] = {
        scratch_test(test_spill_writes_do_not_hold_the_lock),
        scratch_test(test_failed_spill_drops_the_block),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
