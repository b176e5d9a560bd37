/* Decodes hostile bytes with every codec. Whatever decodes cleanly must do so again with other
 * buffers and from a middle edge, and `find` must stay within its bounds. Parallel gzip must match
 * the serial decoder on any input.
 *
 * The first byte picks the codec, and the second the buffers. */
#include "support/compress.h"
#include "support/parallel_codec.h"

#undef NDEBUG
#include <assert.h>

constexpr int PREFIX_SIZE = 2;
constexpr size_t DECODED_LIMIT = 256 * SM_KIB;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);
const char *__asan_default_options();

/* A header may rightly ask for a window of 2 GiB. Refusing it is quicker, and tries that path. */
const char *__asan_default_options()
{
    return "max_allocation_size_mb=64:allocator_may_return_null=1";
}

static const char *const names[] = {"gzip",       "bgzf",   "deflate",       "bzip2",
                                    "zstd",       "xz",     "lz4",           "lz4-legacy",
                                    "hadoop-lz4", "snappy", "snappy-framed", "xz-blocks"};

/* Now and then appends a valid stream, which no mutation would get past the checksums. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
    if (size < PREFIX_SIZE || seed % 32 != 0)
        return LLVMFuzzerMutate(data, size, max_size);

    struct sm_bytes plain = {(const char *)data, MIN(size, 1000)};
    struct sm_buffer stored =
        compress_as(names[data[0] % SM_COUNT(names)], plain, 1 + plain.size / (1 + seed % 5));
    size_t kept_size = seed % 3 ? PREFIX_SIZE : size;
    size_t added_size = MIN(stored.size, max_size - kept_size);

    memcpy(data + kept_size, stored.data, added_size);
    sm_buffer_free(&stored);
    return kept_size + added_size;
}

static void check_again(const struct trace *whole, struct stored_file *file, uint8_t sizes)
{
    struct trace rest = {.codec = whole->codec, .out_size = 1 + 37U * (sizes >> 4)};
    size_t middle = whole->boundaries.count / 2;
    const struct boundary *boundary = &whole->boundaries.items[middle];

    file->chunk_size = 1 + 11U * (sizes & 15);
    assert(trace_run(&rest, file, nullptr) == 0 && trace_continues(whole, 0, &rest));
    if ((boundary->stop == SM_STOP_RESTART && whole->codec->find) || boundary->snapshot.size)
        assert(trace_run(&rest, file, boundary) == 0 && trace_continues(whole, middle + 1, &rest));
    trace_free(&rest);
}

static void check_find(const struct trace *whole, bool clean, struct stored_file *file,
                       uint8_t unit_size)
{
    struct sm_unit_search search = {.unit_size_bits =
                                        whole->codec->every_restart ? 1 : 8 + 8U * unit_size};
    struct sm_input_buffer input = make_stored_input(file);
    struct sm_error err;

    for (uint64_t fifths = 1; fifths <= 5; fifths++) {
        search.target_bit = (file->bytes.size * 8 - 1) * fifths / 5;
        assert(whole->codec->find(&input, &search, &err) == 0);
        assert(search.found_bit <= search.target_bit);
        assert(!clean ||
               search.found_bit == trace_find_unit(whole, search.found_bit, search.unit_size_bits));
    }
}

static void check_inspect(const struct sm_codec *codec, struct stored_file *file)
{
    struct sm_input_buffer input = make_stored_input(file);
    struct sm_error err;

    assert(codec->inspect(&input, &codec, &err) == 0 || err.code == EBADMSG || err.code == E2BIG ||
           err.code == ENOMEM);
    sm_input_free(&input);
}

static void check_parallel(const struct trace *whole, int code, struct stored_file *file,
                           uint8_t sizes)
{
    struct sm_parallel_inflate_options options = {.chunk_size = SM_KIB << (sizes & 7),
                                                  .stored_chunk_size = 8 + (sizes >> 3),
                                                  .max_chunk_count = 4,
                                                  .pass_count = 1};

    compare_parallel_trace(whole, code, file,
                           (struct parallel_settings){.thread_count = 2, .options = options});
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size <= PREFIX_SIZE)
        return 0;

    struct stored_file file = {.bytes = {(const char *)data + PREFIX_SIZE, size - PREFIX_SIZE},
                               .chunk_size = 4096};
    struct trace whole = {.codec = sm_codec_find_by_name(names[data[0] % SM_COUNT(names)]),
                          .out_size = 8192,
                          .decoded_limit = DECODED_LIMIT,
                          .keep_snapshots = true};
    const struct sm_codec *chosen = nullptr;
    struct sm_error err;

    if (sm_codec_choose(get_compressed_extension(whole.codec->name), file.bytes, data[1] & 1,
                        &chosen, &err) < 0)
        assert(err.code == EBADMSG);
    int code = trace_run(&whole, &file, nullptr);
    assert(code == 0 || code == EBADMSG || code == E2BIG || code == ENOMEM);
    if (sm_inflate_supports_chunks(whole.codec))
        check_parallel(&whole, code, &file, data[1]);
    if (code == 0)
        check_again(&whole, &file, data[1]);
    if (whole.codec->find)
        check_find(&whole, code == 0, &file, data[1]);
    if (whole.codec->inspect)
        check_inspect(whole.codec, &file);
    trace_free(&whole);
    return 0;
}
