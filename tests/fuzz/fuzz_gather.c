/* Any outputs, with a form feed between them, are joined the same way however their bytes arrive.
 * A single text output is kept whole. The first byte chooses --gather and the input's headers.
 */
#include "base/writer.h"
#include "splitmount_output.h"

#include <stdio.h>

static const struct sm_header headers[] = {
    {{"Title\nid,t\ns,m\n", 15}, 6, 8, .format = "csv"},
    {{"id,t\n", 5}, 0, 4, .format = "csv"},
    {{"#a\n", 3}, 0, 2, .format = "bed"},
};

const char *__asan_default_options();

/* A compressed output may rightly ask for a window of 2 GiB. */
const char *__asan_default_options()
{
    return "max_allocation_size_mb=512:allocator_may_return_null=1";
}

static void require(bool holds, const char *law)
{
    if (holds)
        return;
    (void)fprintf(stderr, "broken law: %s\n", law);
    abort();
}

static int keep(void *joined, struct sm_bytes bytes, struct sm_error *err)
{
    sm_buffer_add(joined, bytes.data, bytes.size);
    return sm_buffer_check(joined, err);
}

static int add_output(struct sm_gatherer *gatherer, struct sm_bytes output, size_t step,
                      struct sm_error *err)
{
    sm_gatherer_begin(gatherer, "output");
    for (size_t at = 0; at < output.size; at += step)
        if (sm_write(sm_gatherer_input(gatherer),
                     (struct sm_bytes){output.data + at, MIN(step, output.size - at)}, err) < 0)
            return -1;
    return sm_gatherer_end(gatherer, err);
}

static int gather(uint8_t choice, struct sm_bytes rest, size_t step, struct sm_buffer *joined)
{
    static const char *const ways[] = {"auto", "auto", "csv", "vcf"};
    struct sm_error err;
    struct sm_gatherer *gatherer = sm_gatherer_open(
        ways[choice % SM_COUNT(ways)], (struct sm_writer){keep, joined}, nullptr, &err);
    int result = gatherer && sm_buffer_reserve(joined, 1) ? 0 : -1;

    for (size_t row = choice / SM_COUNT(ways) % 4; result == 0 && row < SM_COUNT(headers); row++)
        result = sm_gatherer_expect(gatherer, &headers[row], &err);
    require(result == 0, "it opens");

    for (size_t at = 0; result == 0 && at < rest.size;) {
        const char *end = memchr(rest.data + at, '\f', rest.size - at);
        struct sm_bytes output = {rest.data + at,
                                  end ? (size_t)(end - rest.data) - at : rest.size - at};

        result = add_output(gatherer, output, step, &err);
        at += output.size + 1;
    }
    if (result == 0)
        result = sm_gatherer_finish(gatherer, &err);
    if (result == 0 && !memchr(rest.data, '\f', rest.size) && !memchr(rest.data, 0, rest.size))
        require(sm_bytes_equal(rest, (struct sm_bytes){joined->data, joined->size}),
                "a single text output is unchanged");
    sm_gatherer_close(gatherer);
    return result;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct sm_buffer joined[2] = {};

    if (size == 0)
        return 0;
    struct sm_bytes outputs = {(const char *)data + 1, size - 1};

    int result = gather(data[0], outputs, size, &joined[0]);

    require(result == gather(data[0], outputs, 3, &joined[1]) &&
                (result < 0 || sm_bytes_equal((struct sm_bytes){joined[0].data, joined[0].size},
                                              (struct sm_bytes){joined[1].data, joined[1].size})),
            "the sizes of writes do not matter");
    sm_buffer_free(&joined[0]);
    sm_buffer_free(&joined[1]);
    return 0;
}
