/* inflate.c uses fields of ISA-L that are in its header but not in its stable API, and the library
 * can be replaced after the build. So a sample is decoded before any file: from its start, and from
 * a snapshot. Releases 2.30 to 2.32 pass. */
#include "codec/inflate.h"

#include <isa-l/crc.h>
#include <pthread.h>

/* Three blocks of "abab...c" that end inside bytes. The second is long enough to move the window,
 * and the third copies from it. */
static const char sample[] =
    "\x4a\x4c\x4a\x4c\x02\xb0\x0b\x07\x24\x00\x00\x00\x00\x82\xfe\xbf\xee\x47\x88\x02\x00\x00"
    "\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00"
    "\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00"
    "\x00\xf0\xd2\x88\x85\xc9\x00";

constexpr uint32_t SAMPLE_CRC = 0x90b0a20b;

static const uint64_t boundary_bits[] = {42, 550};

static int read_trailer(struct sm_input_buffer *input, const struct sm_gzip_member *member,
                        struct sm_error *err)
{
    return member->checksum == SAMPLE_CRC ? 0 : sm_input_fail(input, 0, "wrong bytes", err);
}

/* Returns whether the next block ends at `stored_bit`, or, for 0, at the end of the sample. */
static bool is_block_end_at(struct sm_inflater *inflater, struct sm_input_buffer *input,
                            uint64_t stored_bit)
{
    struct sm_decode_result step = {};
    struct sm_error err;
    char out[4 * SM_KIB];

    for (int tries = 0; step.stop == SM_STOP_INSIDE && tries < 64; tries++)
        if (sm_inflate_decode(inflater, input, out, sizeof out, &step, &err) < 0)
            return false;
    return stored_bit ? step.stop == SM_STOP_BLOCK && step.stored_bit == stored_bit
                      : step.stop == SM_STOP_END;
}

static bool decode_sample(struct sm_inflater *inflater)
{
    struct sm_input_buffer input =
        sm_input_from_memory((struct sm_bytes){sample, sizeof sample - 1});
    char destination[SM_DECODER_STATE_MAX];
    struct sm_bytes snapshot = {destination, 0};
    struct sm_error err;

    if (sm_inflate_start(inflater, &input, 0, snapshot, &err) < 0 ||
        !is_block_end_at(inflater, &input, boundary_bits[0]) ||
        !is_block_end_at(inflater, &input, boundary_bits[1]))
        return false;
    snapshot.size = sm_inflate_snapshot(inflater, destination);
    if (!is_block_end_at(inflater, &input, 0))
        return false;
    memset(&inflater->isal, 0, sizeof inflater->isal);
    return sm_inflate_start(inflater, &input, boundary_bits[1], snapshot, &err) == 0 &&
           is_block_end_at(inflater, &input, 0);
}

/* The self-test runs once per process. */
static pthread_once_t self_test_once = PTHREAD_ONCE_INIT;
static bool has_passed;

static void run_self_test()
{
    static const struct sm_deflate_wrapper wrapper = {nullptr, read_trailer,
                                                      .checksum = crc32_gzip_refl};
    static struct sm_inflater inflater; /* too large for a small stack */

    inflater.wrapper = &wrapper;
    has_passed = decode_sample(&inflater);
}

int sm_inflate_checked_start(void *decoder, struct sm_input_buffer *input, uint64_t stored_bit,
                             struct sm_bytes snapshot, struct sm_error *err)
{
    pthread_once(&self_test_once, run_self_test);
    if (has_passed)
        return sm_inflate_start(decoder, input, stored_bit, snapshot, err);
    return sm_fail_in(err, ENOTSUP, input->path,
                      "cannot be decoded: the installed ISA-L does not behave as splitmount needs; "
                      "use one of its releases 2.30 to 2.32, or a static build of splitmount");
}
