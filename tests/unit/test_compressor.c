/* Compressors, through the library. */
#include "splitmount_output.h"
#include "support/fixture.h"

static int append_bytes(void *buffer, struct sm_bytes bytes, struct sm_error *err)
{
    sm_buffer_add(buffer, bytes.data, bytes.size);
    return sm_buffer_check(buffer, err);
}

/* All the compressors stay open, so that each has its state at another address. */
static void bgzf_output_does_not_depend_on_addresses(void **)
{
    enum { COMPRESSOR_COUNT = 200 };
    struct sm_compressor *compressors[COMPRESSOR_COUNT];
    struct sm_buffer outputs[COMPRESSOR_COUNT] = {};
    struct sm_error err;

    for (size_t i = 0; i < COMPRESSOR_COUNT; i++) {
        compressors[i] =
            sm_compressor_open("bgzf", (struct sm_writer){append_bytes, &outputs[i]}, &err);
        assert_non_null(compressors[i]);
        struct sm_writer input = sm_compressor_input(compressors[i]);

        assert_int_equal(input.write(input.context, BYTES("LINE 81\nLINE 82\nLINE 83\n"), &err), 0);
        assert_int_equal(sm_compressor_finish(compressors[i], &err), 0);
        expect_bytes(bytes_of(outputs[i]), bytes_of(outputs[0]), "the compressed bytes");
    }
    for (size_t i = 0; i < COMPRESSOR_COUNT; i++) {
        sm_compressor_close(compressors[i]);
        sm_buffer_free(&outputs[i]);
    }
}

int main()
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(bgzf_output_does_not_depend_on_addresses)};

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
