/* SequenceFiles, written here byte by byte. */
#include "support/format_cases.h"

#include "support/compress.h"

#include <endian.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define PACKAGE "org.apache.hadoop.io."
#define SYNC "\xff\xff\xff\xff" MARKER
#define MARKER "0123456789abcdef"

enum { RECORD_COUNT = 6, BLOCK_RECORDS = 3 };

static void add_length(struct sm_buffer *file, size_t length)
{
    uint32_t big_endian = htobe32((uint32_t)length);

    sm_buffer_add(file, &big_endian, sizeof big_endian);
}

static void add_string(struct sm_buffer *file, struct sm_bytes string)
{
    assert_in_range(string.size, 0, 127);
    sm_buffer_add(file, &(char){(char)string.size}, 1);
    sm_buffer_add(file, string.data, string.size);
}

static struct sm_buffer start_file(const char *value_class, const char *codec_class, bool in_blocks)
{
    struct sm_buffer file = {};

    sm_buffer_add(&file, "SEQ\6", 4);
    add_string(&file, sm_bytes_of(PACKAGE "Text"));
    add_string(&file, sm_bytes_of(value_class));
    sm_buffer_add(&file, (char[]){(char)(codec_class != nullptr), (char)in_blocks}, 2);
    if (codec_class)
        add_string(&file, sm_bytes_of(codec_class));
    add_length(&file, 1);
    add_string(&file, sm_bytes_of("made by"));
    add_string(&file, sm_bytes_of("a test"));
    sm_buffer_printf(&file, MARKER);
    return file;
}

static void add_record(struct sm_buffer *file, struct sm_bytes value)
{
    add_length(file, 2 + value.size);
    add_length(file, 2);
    add_string(file, sm_bytes_of("k"));
    sm_buffer_add(file, value.data, value.size);
}

static void add_compressed_record(struct sm_buffer *file, const char *codec)
{
    struct sm_buffer value = compress_as(codec, sm_bytes_of("\1v"), SM_KIB);

    add_record(file, (struct sm_bytes){value.data, value.size});
    sm_buffer_free(&value);
}

static void add_block(struct sm_buffer *file, const char *codec, int record_count)
{
    static const char *const streams[] = {"\2\2\2", "\1k\1k\1k", "\2\2\2", "\1v\1v\1v"};

    sm_buffer_printf(file, SYNC "%c", record_count);
    for (size_t i = 0; i < SM_COUNT(streams); i++) {
        struct sm_buffer stream = compress_as(codec, sm_bytes_of(streams[i]), SM_KIB);
        add_string(file, (struct sm_bytes){stream.data, stream.size});
        sm_buffer_free(&stream);
    }
}

/* Frees the file. */
static void assert_reads_as(struct sm_buffer *file, const char *records, const char *error)
{
    struct format_case test = {
        {.content = {file->data, file->size}}, .records = records, .chosen = "seq", .error = error};

    assert_format_cases(&test, 1);
    sm_buffer_free(file);
}

static void writables_print_as_in_hadoop(void **)
{
    static const struct {
        const char *class_name;
        struct sm_bytes stored;
        const char *records;
    } values[] = {
        {PACKAGE "Text", LITERAL("\2hi"), "[k=hi]"},
        {PACKAGE "NullWritable", LITERAL(""), "[k=]"},
        {PACKAGE "BytesWritable", LITERAL("\0\0\0\2\1\xff"), "[k=01 ff]"},
        {PACKAGE "BytesWritable", LITERAL("\0\0\0\0"), "[k=]"},
        {PACKAGE "BooleanWritable", LITERAL("\1"), "[k=true]"},
        {PACKAGE "ByteWritable", LITERAL("\x80"), "[k=-128]"},
        {PACKAGE "ShortWritable", LITERAL("\x7f\xff"), "[k=32767]"},
        {PACKAGE "IntWritable", LITERAL("\xff\xff\xff\xfe"), "[k=-2]"},
        {PACKAGE "LongWritable", LITERAL("\x80\0\0\0\0\0\0\0"), "[k=-9223372036854775808]"},
        {PACKAGE "VIntWritable", LITERAL("\x90"), "[k=-112]"},
        {PACKAGE "VIntWritable", LITERAL("\x87\x70"), "[k=-113]"},
        {PACKAGE "VLongWritable", LITERAL("\x8e\1\0"), "[k=256]"},
        {PACKAGE "FloatWritable", LITERAL("\x3d\xcc\xcc\xcd"), "[k=0.1]"},
        {PACKAGE "FloatWritable", LITERAL("\x42\xc8\0\0"), "[k=100.0]"},
        {PACKAGE "FloatWritable", LITERAL("\x4b\x18\x96\x80"), "[k=1.0E7]"},
        {PACKAGE "FloatWritable", LITERAL("\x80\0\0\0"), "[k=-0.0]"},
        {PACKAGE "FloatWritable", LITERAL("\xff\x80\0\0"), "[k=-Infinity]"},
        {PACKAGE "DoubleWritable", LITERAL("\xbf\x50\x62\x4d\xd2\xf1\xa9\xfc"), "[k=-0.001]"},
        {PACKAGE "DoubleWritable", LITERAL("\x3f\xd3\x33\x33\x33\x33\x33\x34"),
         "[k=0.30000000000000004]"},
        {PACKAGE "DoubleWritable", LITERAL("\x80\x10\0\0\0\0\0\0"), "[k=-2.2250738585072014E-308]"},
        {PACKAGE "FloatWritable", LITERAL("\0\0\0\1"), "[k=1.4E-45]"},
        {PACKAGE "FloatWritable", LITERAL("\x7f\x7f\xff\xff"), "[k=3.4028235E38]"},
        {PACKAGE "DoubleWritable", LITERAL("\0\0\0\0\0\0\0\1"), "[k=4.9E-324]"},
        {PACKAGE "DoubleWritable", LITERAL("\x7f\xef\xff\xff\xff\xff\xff\xff"),
         "[k=1.7976931348623157E308]"},
        {PACKAGE "DoubleWritable", LITERAL("\x7f\xf8\0\0\0\0\0\0"), "[k=NaN]"},
        {"com.example.Text", LITERAL("\2hi"), "[k=02 68 69]"},
    };

    for (size_t i = 0; i < SM_COUNT(values); i++) {
        struct sm_buffer file = start_file(values[i].class_name, nullptr, false);
        add_record(&file, values[i].stored);
        assert_reads_as(&file, values[i].records, nullptr);
    }
}

static void every_codec_reads_by_record_and_by_block(void **)
{
    static const char *const codecs[][2] = {
        {PACKAGE "compress.DefaultCodec", "deflate"}, {PACKAGE "compress.GzipCodec", "gzip"},
        {PACKAGE "compress.BZip2Codec", "bzip2"},     {PACKAGE "compress.SnappyCodec", "snappy"},
        {PACKAGE "compress.Lz4Codec", "hadoop-lz4"},  {PACKAGE "compress.ZStandardCodec", "zstd"},
    };
    const char *records = "[k=v][k=v][k=v][k=v][k=v][k=v]";

    for (size_t i = 0; i < SM_COUNT(codecs); i++) {
        struct sm_buffer by_record = start_file(PACKAGE "Text", codecs[i][0], false);
        struct sm_buffer by_block = start_file(PACKAGE "Text", codecs[i][0], true);

        for (int record = 1; record <= RECORD_COUNT; record++) {
            add_compressed_record(&by_record, codecs[i][1]);
            if (record % BLOCK_RECORDS == 0) {
                sm_buffer_printf(&by_record, SYNC);
                add_block(&by_block, codecs[i][1], BLOCK_RECORDS);
            }
        }
        assert_reads_as(&by_record, records, nullptr);
        assert_reads_as(&by_block, records, nullptr);
    }
}

static void a_truncated_block_is_an_error(void **)
{
    struct sm_buffer file = start_file(PACKAGE "Text", PACKAGE "compress.DefaultCodec", true);
    size_t header_size = file.size;

    add_block(&file, "deflate", BLOCK_RECORDS);
    for (size_t size = 4; size < file.size; size++) {
        struct format_case test = {{.content = {file.data, size}},
                                   .records = "",
                                   .error = size == header_size ? nullptr : "is truncated"};
        assert_format_cases(&test, 1);
    }
    sm_buffer_free(&file);
}

static void corruption_is_reported(void **)
{
    static const struct {
        struct sm_bytes body;
        const char *error;
    } bodies[] = {
        {LITERAL("\xff\xff\xff\xff"
                 "fedcba9876543210"),
         "the sync marker is not the header's"},
        {LITERAL("\0\0\0\2\0\0\0\3\1k"), "the record's lengths are corrupt"},
        {LITERAL("\x7f\0\0\0\0\0\0\2\1k"), "larger than --max-record-size"},
        {LITERAL("\0\0\0\4\0\0\0\2\1k\5v"), "the wrong size for a Text"},
    };

    for (size_t i = 0; i < SM_COUNT(bodies); i++) {
        struct sm_buffer file = start_file(PACKAGE "Text", nullptr, false);
        sm_buffer_add(&file, bodies[i].body.data, bodies[i].body.size);
        assert_reads_as(&file, "", bodies[i].error);
    }
    for (int count = BLOCK_RECORDS - 1; count <= BLOCK_RECORDS + 1; count += 2) {
        struct sm_buffer file = start_file(PACKAGE "Text", PACKAGE "compress.GzipCodec", true);
        add_block(&file, "gzip", count);
        assert_reads_as(&file, "", "the block's lengths do not match");
    }

    struct sm_buffer file = start_file(PACKAGE "Text", "com.example.LzoCodec", false);
    add_record(&file, sm_bytes_of("?"));
    assert_reads_as(&file, "", "only its data and body views can be read");
}

static void the_header_is_checked(void **)
{
    static const struct format_case cases[] = {
        {{.content = LITERAL(""), .format = "seq"}, .records = ""},
        {{.content = LITERAL(""), .format = "seq", .hadoop = true}, .error = "not a SequenceFile"},
        {{.content = LITERAL("text\n"), .format = "seq"}, .error = "not a SequenceFile"},
        {{.content = LITERAL("SEQ\4")}, .error = "version 4 is too old"},
        {{.content = LITERAL("SEQ\6"), .header = "1"}, .error = "--header does not apply"},
    };

    assert_format_cases(cases, SM_COUNT(cases));
}

int main()
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(writables_print_as_in_hadoop),
        cmocka_unit_test(every_codec_reads_by_record_and_by_block),
        cmocka_unit_test(a_truncated_block_is_an_error),
        cmocka_unit_test(corruption_is_reported),
        cmocka_unit_test(the_header_is_checked),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
