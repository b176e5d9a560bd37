/* Saved indexes. The input spoils a real index's tables, which then get a valid checksum: the
 * bytes served may be wrong, but nothing may crash, leak or hang. */
#include "base/io.h"
#include "support/fuzzing.h"

#include <glob.h>
#include <xxhash.h>

#define OPTIONS "threads=1 splits=5 page-size=16 unit-size=16 checkpoint-size=16"

static SM_ARRAY(struct entry {
    char path[64];
    struct sm_buffer bytes;
}) entries;

static void prepare()
{
    static const char table[] =
        "h,t\n1,\"a\nb\"\n2,second\n3,third\n4,fourth\n5,fifth\n6,sixth\n7,z\n";
    struct sm_error err;
    glob_t found;

    write_input("a.csv", BYTES(table), "gzip", 10);
    write_input("b.csv", BYTES(table), "zstd-frames", 20);
    write_input("c.csv", BYTES(table), nullptr, 0);
    struct sm_plan *plan = open_plan(OPTIONS);
    assert_int_equal(sm_plan_index(plan, nullptr, &err), 0);
    sm_plan_close(plan);

    assert_int_equal(glob("cache/*.{smblocks,smrecords}", GLOB_BRACE, nullptr, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        struct entry entry = {};
        memcpy(entry.path, found.gl_pathv[i],
               MIN(strlen(found.gl_pathv[i]), sizeof entry.path - 1));
        assert_int_equal(sm_read_file(entry.path, &entry.bytes, &err), 0);
        assert_int_equal(SM_PUSH(entries, &err, entry), 0);
    }
    globfree(&found);
}

/* An entry ends with the size and the checksum of its tables; see docs/index.md. */
static void corrupt(struct sm_buffer *bytes, struct sm_bytes edits)
{
    enum { TRAILER_SIZE = 64 };
    char *end = bytes->data + bytes->size;
    uint64_t size = 0;

    memcpy(&size, end - 16, sizeof size);
    char *tables = end - TRAILER_SIZE - size;
    for (const char *edit = edits.data; edit + 3 <= edits.data + edits.size; edit += 3)
        tables[(size_t)((uint8_t)edit[0] << 8 | (uint8_t)edit[1]) % size] = edit[2];
    memcpy(end - 8, &(uint64_t){XXH3_64bits(tables, size)}, sizeof(uint64_t));
}

static void test_case(struct sm_bytes input)
{
    struct sm_error err;

    for (size_t i = 0; input.size && i < entries.count; i++) {
        struct sm_buffer bytes = {};
        sm_buffer_add(&bytes, entries.items[i].bytes.data, entries.items[i].bytes.size);
        if (i == (uint8_t)input.data[0] % entries.count)
            corrupt(&bytes, (struct sm_bytes){input.data + 1, input.size - 1});
        write_file(entries.items[i].path, bytes_of(bytes));
        sm_buffer_free(&bytes);
    }
    exercise_plan(try_plan(&err, "%s %s", OPTIONS, input.size % 2 ? "by=records" : ""));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    return fuzz_in_scratch(prepare, test_case, data, size);
}
