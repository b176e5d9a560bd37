/* Zip members decode to their original bytes, and a stored member's CRC accumulates in any order.
 */
#include "source/crc_accumulator.h"
#include "support/fixture.h"

#include <zlib.h>

#define MEMBER "a.txt"

static void crc_is_independent_of_read_order(void **)
{
    struct sm_buffer text = {};
    struct sm_error err;

    add_random_lines(&text, 3000, 1);
    for (uint64_t round = 1, seed = 1; round <= 200; round++) {
        size_t size = 1 + random_below(&seed, text.size);
        struct sm_crc_accumulator accumulator = {.size = size, .lock = PTHREAD_MUTEX_INITIALIZER};
        bool *is_read = calloc(size, sizeof *is_read);
        uint32_t crc = 0;

        while (memchr(is_read, false, size)) {
            assert_false(sm_crc_accumulator_get_crc(&accumulator, &crc));
            size_t end = random_below(&seed, size + round);
            size_t start = end - MIN(end, round);
            end = MIN(end, size);
            assert_int_equal(
                sm_crc_accumulator_add(
                    &accumulator, (struct sm_bytes){text.data + start, end - start}, start, &err),
                0);
            memset(is_read + start, true, end - start);
        }
        assert_true(sm_crc_accumulator_get_crc(&accumulator, &crc));
        assert_int_equal(crc, crc32(0, (const Bytef *)text.data, (uInt)size));
        sm_crc_accumulator_free(&accumulator);
        free(is_read);
    }
    sm_buffer_free(&text);
}

static void scattered_reads_use_bounded_memory_and_keep_the_crc_valid(void **)
{
    struct sm_buffer text = {};
    struct sm_error err;
    uint32_t crc = 0;

    add_random_lines(&text, 50000, 2);
    struct sm_crc_accumulator accumulator = {.size = text.size, .lock = PTHREAD_MUTEX_INITIALIZER};
    for (size_t at = 1; at < text.size; at += 2)
        assert_int_equal(
            sm_crc_accumulator_add(&accumulator, (struct sm_bytes){text.data + at, 1}, at, &err),
            0);
    assert_true(accumulator.counted.count < 20000);
    assert_int_equal(sm_crc_accumulator_add(&accumulator, bytes_of(text), 0, &err), 0);
    assert_true(sm_crc_accumulator_get_crc(&accumulator, &crc));
    assert_int_equal(crc, crc32(0, (const Bytef *)text.data, (uInt)text.size));
    sm_crc_accumulator_free(&accumulator);
    sm_buffer_free(&text);
}

static void add_number(struct sm_buffer *out, uint64_t number, size_t size)
{
    for (size_t i = 0; i < size; i++)
        sm_buffer_add(out, &(char){(char)(i < sizeof number ? number >> 8 * i : 0)}, 1);
}

/* The fields that a member's header and its entry in the directory have in common. */
static void add_fields(struct sm_buffer *zip, struct sm_bytes plain, size_t size, bool is_deflated)
{
    add_number(zip, 20, 4);
    add_number(zip, is_deflated ? Z_DEFLATED : 0, 6);
    add_number(zip, crc32(0, (const Bytef *)plain.data, (uInt)plain.size), 4);
    add_number(zip, size, 4);
    add_number(zip, plain.size, 4);
    add_number(zip, strlen(MEMBER), 4);
}

static void write_zip(struct sm_bytes plain, bool is_deflated)
{
    struct sm_buffer zip = {};
    char packed[8 * SM_KIB];
    z_stream coder = {.next_in = (Bytef *)plain.data,
                      .avail_in = (uInt)plain.size,
                      .next_out = (Bytef *)packed,
                      .avail_out = sizeof packed};

    /* With so little memory, zlib ends a block every 127 symbols. */
    assert_int_equal(deflateInit2(&coder, 6, Z_DEFLATED, -MAX_WBITS, 1, Z_DEFAULT_STRATEGY), Z_OK);
    assert_int_equal(deflate(&coder, Z_FINISH), Z_STREAM_END);
    struct sm_bytes stored = is_deflated ? (struct sm_bytes){packed, coder.total_out} : plain;
    deflateEnd(&coder);

    sm_buffer_printf(&zip, "PK\3\4");
    add_fields(&zip, plain, stored.size, is_deflated);
    sm_buffer_printf(&zip, MEMBER);
    sm_buffer_add(&zip, stored.data, stored.size);
    size_t directory = zip.size;
    sm_buffer_printf(&zip, "PK\1\2\24\3");
    add_fields(&zip, plain, stored.size, is_deflated);
    add_number(&zip, 0, 14);
    sm_buffer_printf(&zip, MEMBER);
    size_t directory_size = zip.size - directory;
    sm_buffer_add(&zip, "PK\5\6\0\0\0\0\1\0\1\0", 12);
    add_number(&zip, directory_size, 4);
    add_number(&zip, directory, 6);
    write_file("in/a.zip", bytes_of(zip));
    sm_buffer_free(&zip);
}

static void splits_concatenate_to_the_member(void **)
{
    static const char *const modes[] = {"split-size", "splits", "by=records splits", "records"};
    struct sm_buffer text = {};

    add_random_lines(&text, 1500, 3);
    for (size_t round = 0; round < 2 * SM_COUNT(modes) * 12; round++) {
        struct sm_buffer streamed = {};
        struct sm_buffer read = {};

        write_zip(bytes_of(text), round % 2);
        struct sm_plan *plan =
            open_plan("page-size=7 unit-size=5 checkpoint-size=9 memory=4K %s=%zu",
                      modes[round / 2 % SM_COUNT(modes)], 1 + round / 8 * 9);
        for (size_t split = 0; split < count_splits(plan); split++)
            read_view(plan, split, SM_VIEW_DATA, &read);
        send_plan(plan, SM_VIEW_DATA, &streamed);
        expect_bytes(bytes_of(read), bytes_of(text), "the splits");
        expect_bytes(bytes_of(streamed), bytes_of(text), "the stream");
        sm_plan_close(plan);
        sm_buffer_free(&streamed);
        sm_buffer_free(&read);
    }
    sm_buffer_free(&text);
}

int main()
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(crc_is_independent_of_read_order),
        cmocka_unit_test(scattered_reads_use_bounded_memory_and_keep_the_crc_valid),
        scratch_test(splits_concatenate_to_the_member),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
