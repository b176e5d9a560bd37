/* A release of ISA-L that behaves otherwise is refused, and is not taken for damage. */
#include "codec/inflate.h"
#include "support/codec_checks.h"

#include <sys/wait.h>
#include <unistd.h>

static enum { AS_IT_IS, DROPS_BITS, FORGETS_WINDOW, FINISHES, NEEDS_OUTPUT, QUIRK_COUNT } quirk;

typeof(isal_inflate) __real_isal_inflate, __wrap_isal_inflate;

int __wrap_isal_inflate(struct inflate_state *state)
{
    if (quirk == FORGETS_WINDOW)
        memset(state->tmp_out_buffer, 0, (size_t)state->tmp_out_valid);
    int result = quirk == NEEDS_OUTPUT ? ISAL_DECOMP_OK : __real_isal_inflate(state);
    if (quirk == DROPS_BITS)
        state->read_in_length -= state->read_in_length % 8;
    if (quirk == FINISHES && state->block_state == ISAL_BLOCK_INPUT_DONE)
        state->block_state = ISAL_BLOCK_FINISH;
    return result;
}

/* The library is tried once in a process. */
static int decode_in_a_child(const char *name)
{
    int status = 0;
    pid_t child = fork();

    if (child == 0) {
        struct sm_buffer stored = compress_as(name, sm_bytes_of("a\n"), 2);
        struct stored_file file = {.bytes = buffer_bytes(&stored), .chunk_size = 64};
        _exit(trace_run(&(struct trace){.codec = get_compressor_codec(name), .out_size = 64}, &file,
                        nullptr));
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFEXITED(status));
    return WEXITSTATUS(status);
}

static void each_quirk_is_refused(void **)
{
    const char *const names[] = {"gzip", "bgzf", "deflate"};

    for (quirk = AS_IT_IS; quirk < QUIRK_COUNT; quirk++)
        for (size_t i = 0; i < SM_COUNT(names); i++)
            assert_int_equal(decode_in_a_child(names[i]), quirk == AS_IT_IS ? 0 : ENOTSUP);
}

int main()
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_quirk_is_refused)};

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
