/* The law test. For every format, over every codec, however the input is divided: the bodies join
 * to the input, the records are those of an unsplit read, `data` is the body in its frame,
 * streaming equals reading, and any read equals that slice of the view.
 *
 * A new format joins it with a row in `samples` or `framed_samples`; a new codec, through
 * support/compress.h. */
#include "base/bgzf.h"
#include "base/writer.h"
#include "splitmount_output.h"
#include "support/compress.h"
#include "support/fixture.h"
#include "support/parquet_files.h"

#include <stdio.h>

#define B(literal) {literal, sizeof(literal) - 1}
#define MARKER "0123456789abcdef"
#define SYNC "\xff\xff\xff\xff" MARKER
#define PAIR(key, value) "\0\0\0\4\0\0\0\2\1" key "\1" value

#define TFRECORD_AB "\2\0\0\0\0\0\0\0\170\47\13\64ab\34\260\360\364"
#define TFRECORD_EMPTY "\0\0\0\0\0\0\0\0\51\3\230\7\330\352\202\242"

#define AVRO_MARKER                                                                                \
    "\x80"                                                                                         \
    "123456789abcdef"
#define AVRO_HEADER(marker) "Obj\1\2\26avro.schema\12\"int\"\0" marker
#define AVRO_BLOCKS(marker) "\4\4\2\4" marker "\0\0" marker "\2\2\6" marker "\2\2\10" marker
#define ALIGNMENT(name)                                                                            \
    "\42\0\0\0\0\0\0\0\0\0\0\0\2\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0" name "\0"
#define VARIANT(position)                                                                          \
    "\30\0\0\0\1\0\0\0\0\0\0\0" position "\0\0\0\1\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0g"
/* CRAM 2.1, which has no checksums. A container of two records covers 5 bases from `start`. */
#define CRAM_HEADER(order)                                                                         \
    "CRAM\2\1" MARKER "0123\53\0\0\0\0\0\0\0\0\0\1\0\0\0\0\46\46\42\0\0\0@HD\tSO:" order           \
    "\n@SQ\tSN:c\tLN:99\n\0"
#define CRAM_CONTAINER(start) "\6\0\0\0\0" start "\5\2\0\0\1\0\0\1\0\1\1x"
#define CRAM_EOF "\13\0\0\0\377\377\377\377\377\340EOF\0\0\0\0\1\0\0\1\0\6\6\1\0\1\0\1\0"

/* So small that tiny inputs cross every kind of edge, and pages are evicted. */
#define TINY "page-size=5 unit-size=9 checkpoint-size=11 memory=2K"

struct sample {
    const char *name;
    const char *options;
    struct sm_bytes header;
    struct sm_bytes body;
    struct sm_bytes values; /* each followed by NUL */
};

struct framed_sample {
    struct sample sample;
    struct sm_bytes trailer;
    struct sm_bytes closing; /* what ends a split that has not the file's own trailer */
    struct sm_bytes between; /* which no split's body starts with */
    enum { PLAIN, OPAQUE, PACKED, PARQUET } kind; /* only the first has record views */
};

/* clang-format off */
static const struct sample samples[] = {
    {"lf.txt", "", B(""), B("one\n\ntwo two\n3\na line that spans very many of the splits\nlast"),
     B("one\0\0two two\0" "3\0a line that spans very many of the splits\0last\0")},
    {"crlf.txt", "", B(""), B("a\r\nb\r\n\r\n10%\r50%\r\nc\r\n"), B("a\0b\0\0" "10%\r50%\0c\0")},
    {"cr.txt", "", B(""), B("a\rbb\r\rc\r"), B("a\0bb\0\0c\0")},
    {"bom.txt", "", B(""), B("\xef\xbb\xbf" "a\nb\n\nc\n"), B("a\0b\0\0c\0")},
    {"utf16.txt", "", B("\xff\xfe"), B("h\0\n\0\x0a\x4e\n\0b\0\n\0"), B("h\0\xe4\xb8\x8a\0b\0")},
    {"titled.txt", "header=2", B("title\nunits\n"), B("1\n22\n333\n"), B("1\0" "22\0" "333\0")},
    {"delimited.txt", "record-delimiter=<>", B(""), B("1<<>2<><>3>4<>"), B("1<\0" "2\0\0" "3>4\0")},
    {"overlap.txt", "record-delimiter=--", B(""), B("a---b----c-----d"), B("a\0-b\0\0c\0\0-d\0")},
    {"aab.txt", "record-delimiter=aab", B(""), B("aaabxaaaaaba"), B("a\0xaaa\0a\0")},
    {"trace.log", "record-start=^[0-9]", B(""), B("1 a\n at x\n at y\n2 b\n3 c\n at z\n"),
     B("1 a\n at x\n at y\0" "2 b\0" "3 c\n at z\0")},
    {"pairs.txt", "format=kv", B(""), B("k\tv\nlone\nk2\tv\t2\n"), B("v\0\0v\t2\0")},
    {"fixed.txt", "record-length=3", B(""), B("aaabb\nccc\n\n\n"), B("aaa\0bb\n\0ccc\0\n\n\n\0")},
    {"quoted.csv", "", B("h,t\n"), B("1,\"a\nb\"\n2,5\" x\n3,\"\"\"\n4,c\n\"\n5,d"),
     B("1,\"a\nb\"\0" "2,5\" x\0" "3,\"\"\"\n4,c\n\"\0" "5,d\0")},
    {"titled.csv", "", B("\xef\xbb\xbfSales report\r\n\r\nid;note\r\n"), B("1;\"a\r\nb\"\r\n2;c\r\n"),
     B("1;\"a\r\nb\"\0" "2;c\0")},
    {"bare.csv", "", B("id,name\n"), B(""), B("")},
    {"reads.fastq", "", B(""), B("@a/1\nAC\n+\n@@\n@a/2\nG\n+\n@\n@b\nT\n+\n+\n@c\nCC\n+c\nII\n"),
     B("@a/1\nAC\n+\n@@\0@a/2\nG\n+\n@\0@b\nT\n+\n+\0@c\nCC\n+c\nII\0")},
    {"wrapped.fq", "", B(""), B("@a\nAC\nGT\n+\n@I\n@I\n@b\nAA\nC\n+\n+I\n@\n"),
     B("@a\nAC\nGT\n+\n@I\n@I\0@b\nAA\nC\n+\n+I\n@\0")},
    {"genes.fa", "", B(""), B(">a x>y\nAC\nGT\n>b\n>c\nTT\n"), B(">a x>y\nAC\nGT\0>b\0>c\nTT\0")},
    {"calls.vcf", "", B("##x\n#CHROM\tPOS\n"), B("1\t5\n1\t7\n2\t1\n"), B("1\t5\0" "1\t7\0" "2\t1\0")},
    {"reads.sam", "", B("@HD\tVN:1.6\n@SQ\tSN:1\n"), B("r1\t0\nr2\t4\n"), B("r1\t0\0r2\t4\0")},
    {"genes.gff3", "", B("##gff-version 3\n"), B("1\t.\tgene\n###\n2\t.\tgene\n"),
     B("1\t.\tgene\0###\0" "2\t.\tgene\0")},
    {"genes.gtf", "", B("#!build 1\n"), B("1\t.\texon\n2\t.\texon\n"), B("1\t.\texon\0" "2\t.\texon\0")},
    {"peaks.bed", "", B("track name=a\n"), B("1\t5\t9\n2\t1\t3\n"), B("1\t5\t9\0" "2\t1\t3\0")},
    {"blocks.maf", "", B("##maf\n"), B("a\ns x\n\na score=1\ns a\n\n"), B("a\ns x\0a score=1\ns a\0")},
    {"entries.gb", "", B("release\n"), B("LOCUS a\n//\n\nLOCUS b\n//\n"), B("LOCUS a\n//\0LOCUS b\n//\0")},
    {"entries.embl", "", B(""), B("ID   a\nXX\n//\nID   b\n//\n"), B("ID   a\nXX\n//\0ID   b\n//\0")},
    {"drugs.sdf", "", B(""), B("m\n\nM  END\n$$$$\n\n\nM  END\n$$$$\n"),
     B("m\n\nM  END\n$$$$\0\n\nM  END\n$$$$\0")},
    {"poses.mol2", "", B(""), B("#1\n@<TRIPOS>MOLECULE\na\n\n#2\n@<TRIPOS>MOLECULE\nb\n"),
     B("#1\n@<TRIPOS>MOLECULE\na\0#2\n@<TRIPOS>MOLECULE\nb\0")},
    {"mail.mbox", "", B(""), B("From a\nTo: b\n\nFrom me\n\nFrom c\nTo: d\n"),
     B("From a\nTo: b\n\nFrom me\0From c\nTo: d\0")},
    {"lower.vcf", "", B(""), B("begin:vcard\nb\nBegin:vCard\nend:vcard\n"),
     B("begin:vcard\nb\0Begin:vCard\nend:vcard\0")},
    {"iis.log", "", B("#Version: 1.0\n#Fields: a b\n"), B("1 #\n#Fields: a b\n3 4\n"),
     B("1 #\0#Fields: a b\0" "3 4\0")},
    {"cards.vcf", "", B(""), B("BEGIN:VCARD\nEND:VCARD\nBEGIN:VCARD\nEND:VCARD\n"),
     B("BEGIN:VCARD\nEND:VCARD\0BEGIN:VCARD\nEND:VCARD\0")},
    {"crawl.warc", "", B(""),
     B("WARC/1.0\nContent-Length: 9\n\nWARC/1.0\n\n\nWARC/1.0\nContent-Length: 0\n\n\n\n"),
     B("WARC/1.0\nContent-Length: 9\n\nWARC/1.0\n\0WARC/1.0\nContent-Length: 0\n\n\0")},
    {"values.jsonl", "", B(""), B("\n{\"a\":1}\n\n{\n\"b\":[\n{}\n]\n}\n[2]\r\n3"),
     B("{\"a\":1}\0{\n\"b\":[\n{}\n]\n}\0[2]\0" "3\0")},
    {"packed.json", "", B(""), B("{\"a\":\"}\"}{\n} [1]\n{}"), B("{\"a\":\"}\"}\0{\n}\0[1]\0{}\0")},
    {"pairs.seq", "",
     B("SEQ\6\x19org.apache.hadoop.io.Text\x19org.apache.hadoop.io.Text\0\0\0\0\0\0" MARKER),
     B(PAIR("a", "w") PAIR("b", "x") SYNC PAIR("c", "y") SYNC PAIR("d", "z")), B("w\0x\0y\0z\0")},
    {"document.json", "", B(""), B("{\n \"a\": [\n  1\n ]\n}\n"), B("{\n \"a\": [\n  1\n ]\n}\n\0")},
    {"empty.txt", "", B(""), B(""), B("")},
{"frames.tfrecord", "", B(""), B(TFRECORD_AB TFRECORD_EMPTY TFRECORD_AB), B("ab\0\0ab\0")},
};

static const struct framed_sample framed_samples[] = {
    {{"array.json", "", B("\xef\xbb\xbf ["), B("\n1 ,\"],\",[[]],\n{\"a\":\n 2},null"),
      B("1\0\"],\"\0[[]]\0{\"a\":2}\0null\0")}, B("\n] \n"), B("]\n"), B(","), PLAIN},
    {{"none.json", "", B("["), B(""), B("")}, B(" ] "), B("]\n"), B(","), PLAIN},
    {{"map.json", "records-at=f", B("{\"f\":["), B("{},[1], 2"), B("{}\0[1]\0" "2\0")},
     B("],\"z\":[0]}"), B("],\"z\":[0]}"), B(","), PLAIN},
    {{"pages.xml", "", B("<r><info/>"), B("\n<p><p/></p><!--<p>--><p><![CDATA[</p>]]></p><q a='>'/>"),
      B("<p><p/></p>\0<p><![CDATA[</p>]]></p>\0<q a='>'/>\0")}, B(" </r><!---->"), B("\n</r>\n"), B(""), PLAIN},
    {{"feed.xml", "records-at=i", B("<r><c><t/>"), B("<i>1</i><u/><i/><u/>"), B("<i>1</i>\0<i/>\0")},
     B("</c><z/></r>"), B("</c><z/></r>"), B(""), PLAIN},
    {{"a.avro", "", B(AVRO_HEADER(AVRO_MARKER)), B(AVRO_BLOCKS(AVRO_MARKER)), B("")}, .kind = OPAQUE},
    {{"walked.avro", "", B(AVRO_HEADER(MARKER)), B(AVRO_BLOCKS(MARKER)), B("")}, .kind = OPAQUE},
    {{"a.bam", "", B("BAM\1\4\0\0\0@HD\n\1\0\0\0\2\0\0\0c\0\11\0\0\0"),
      B(ALIGNMENT("a") ALIGNMENT("b") ALIGNMENT("b") ALIGNMENT("c")), B("")}, .kind = PACKED},
    {{"a.bcf", "", B("BCF\2\2\21\0\0\0##contig=<ID=c>\n\0"),
      B(VARIANT("\1") VARIANT("\2") VARIANT("\2") VARIANT("\3")), B("")}, .kind = PACKED},
    {{"sorted.cram", "", B(CRAM_HEADER("coordinate")),
      B(CRAM_CONTAINER("\1") CRAM_CONTAINER("\6") CRAM_CONTAINER("\7") CRAM_CONTAINER("\40")), B("")},
     B(CRAM_EOF), B(CRAM_EOF), B(""), OPAQUE},
    {{"any.cram", "group-by=none", B(CRAM_HEADER("unsorted\t\t")),
      B(CRAM_CONTAINER("\7") CRAM_CONTAINER("\1") CRAM_EOF CRAM_CONTAINER("\2")), B("")},
     B(CRAM_EOF), B(CRAM_EOF), B(""), OPAQUE},
    {{"a.parquet", "", B("PAR1"),
      B(PARQUET_GROUP(5, 2, "aa") PARQUET_GROUP(9, 1, "bbbbbb") PARQUET_GROUP(3, 3, "")), B("")},
     .kind = PARQUET},
};
/* clang-format on */

static const enum sm_view_kind rendered[] = {SM_VIEW_RECORDS, SM_VIEW_KEYS, SM_VIEW_VALUES,
                                             SM_VIEW_JSONL};

struct test_case {
    const struct sample *sample;
    const struct framed_sample *frame;
    struct sm_buffer input;
    struct sm_buffer unsplit[SM_COUNT(rendered)];
    uint64_t seed;
};

static void check_slices(struct test_case *test_case, struct sm_plan *plan, size_t split,
                         enum sm_view_kind kind, struct sm_bytes whole)
{
    struct sm_error err;
    struct sm_view *view = sm_view_open(plan, split, SM_ALL, kind, &err);
    char slice[64];

    for (int i = 0; i < 3; i++) {
        size_t offset = random_below(&test_case->seed, whole.size + 2);
        size_t size = random_below(&test_case->seed, sizeof slice);
        size_t from = MIN(offset, whole.size);
        ssize_t count = sm_view_read(view, slice, size, offset, &err);
        assert_true(count >= 0);
        expect_bytes((struct sm_bytes){slice, (size_t)count},
                     (struct sm_bytes){whole.data + from, MIN(size, whole.size - from)}, "a slice");
    }
    sm_view_close(view);
}

/* Completes a header and a body whose frame is no constant. */
static void finish_frame(const struct framed_sample *frame, struct sm_buffer *file)
{
    char block[1024];

    if (frame->kind == PARQUET)
        add_parquet_footer(file, &(struct parquet_extras){});
    if (frame->kind != PACKED)
        return;
    memcpy(block + SM_BGZF_STORED_OFFSET, file->data, file->size);

    size_t size = sm_bgzf_write_stored_member(block, file->size);
    file->size = 0;
    sm_buffer_add(file, block, size);
    sm_buffer_add(file, SM_BGZF_END, SM_BGZF_END_SIZE);
}

static int keep(void *out, struct sm_bytes bytes, struct sm_error *err)
{
    sm_buffer_add(out, bytes.data, bytes.size);
    return sm_buffer_check(out, err);
}

/* What is streamed is the input, compressed if its format is packed. */
static void add_stream(const struct test_case *test_case, struct sm_buffer *out)
{
    struct sm_error err;
    struct sm_writer writer = {keep, out};
    struct sm_compressor *compressor =
        test_case->frame->kind == PACKED ? sm_compressor_open("bgzf", writer, &err) : nullptr;

    assert_int_equal(sm_write(compressor ? sm_compressor_input(compressor) : writer,
                              bytes_of(test_case->input), &err),
                     0);
    assert_true(!compressor || sm_compressor_finish(compressor, &err) == 0);
    sm_compressor_close(compressor);
}

static void check_stored_views(struct test_case *test_case, struct sm_plan *plan)
{
    const struct framed_sample *frame = test_case->frame;
    struct sm_buffer bodies = {};
    struct sm_buffer expected = {};
    struct sm_buffer data = {};

    for (size_t split = 0; split < count_splits(plan); split++) {
        data.size = expected.size = 0;
        read_view(plan, split, SM_VIEW_BODY, &data);
        if (bodies.size && data.size)
            sm_buffer_add(&bodies, frame->between.data, frame->between.size);
        sm_buffer_add(&bodies, data.data, data.size);
        sm_buffer_add(&expected, test_case->sample->header.data, test_case->sample->header.size);
        sm_buffer_add(&expected, data.data, data.size);
        data.size = 0;
        read_view(plan, split, SM_VIEW_DATA, &data);

        bool has_trailer = bodies.size == test_case->sample->body.size &&
                           data.size == expected.size + frame->trailer.size;
        struct sm_bytes ending = has_trailer ? frame->trailer : frame->closing;
        sm_buffer_add(&expected, ending.data, ending.size);
        finish_frame(frame, &expected);
        expect_bytes(bytes_of(data), bytes_of(expected), "data");
        check_slices(test_case, plan, split, SM_VIEW_DATA, bytes_of(data));
    }
    expect_bytes(bytes_of(bodies), test_case->sample->body, "the bodies");
    data.size = 0;
    send_plan(plan, SM_VIEW_DATA, &data);
    expected.size = 0;
    add_stream(test_case, &expected);
    expect_bytes(bytes_of(data), bytes_of(expected), "the stream");
    sm_buffer_free(&bodies);
    sm_buffer_free(&expected);
    sm_buffer_free(&data);
}

static void check_rendered_view(struct test_case *test_case, struct sm_plan *plan, size_t which)
{
    enum sm_view_kind kind = rendered[which];
    struct sm_buffer joined = {};

    for (size_t split = 0; split < count_splits(plan); split++) {
        size_t start = joined.size;
        read_view(plan, split, kind, &joined);
        check_slices(test_case, plan, split, kind,
                     (struct sm_bytes){joined.data + start, joined.size - start});
    }
    expect_bytes(bytes_of(joined), bytes_of(test_case->unsplit[which]), sm_view_name(kind));
    joined.size = 0;
    send_plan(plan, kind, &joined);
    expect_bytes(bytes_of(joined), bytes_of(test_case->unsplit[which]), "the stream of records");
    sm_buffer_free(&joined);
}

static void check_reader(const struct test_case *test_case, struct sm_plan *plan)
{
    struct sm_buffer values = {};
    struct sm_record record;
    struct sm_error err;

    for (size_t split = 0; split < count_splits(plan); split++) {
        struct sm_reader *reader = sm_reader_open(plan, split, SM_ALL, &err);
        int result = 0;
        while ((result = sm_reader_next(reader, &record, &err)) > 0) {
            sm_buffer_add(&values, record.value.data, record.value.size);
            sm_buffer_add(&values, "", 1);
        }
        assert_int_equal(result, 0);
        assert_true(sm_reader_progress(reader) == 1);
        sm_reader_close(reader);
    }
    expect_bytes(bytes_of(values), test_case->sample->values, "the values");
    sm_buffer_free(&values);
}

static void check_laws(struct test_case *test_case, const char *mode, uint64_t amount)
{
    struct sm_plan *plan = open_plan("null %s %s=%" PRIu64 " %s", test_case->sample->options, mode,
                                     amount, random_below(&test_case->seed, 4) ? TINY : "");

    /* What is read first changes what is known and cached for the rest. */
    for (uint64_t turn = 0, first = random_below(&test_case->seed, 3); turn < 3; turn++) {
        if ((first + turn) % 3 == 0)
            check_stored_views(test_case, plan);
        else if (test_case->frame->kind != PLAIN)
            continue;
        else if ((first + turn) % 3 == 1)
            check_rendered_view(test_case, plan,
                                random_below(&test_case->seed, SM_COUNT(rendered)));
        else
            check_reader(test_case, plan);
    }
    sm_plan_close(plan);
}

static void check_sample(struct test_case *test_case, const char *compressor)
{
    size_t size =
        write_input(test_case->sample->name, bytes_of(test_case->input), compressor,
                    3 + random_below(&test_case->seed, 14) + test_case->input.size / 512 * 50);

    bool is_whole = strcmp(test_case->sample->name, "document.json") == 0;

    size_t frame_size = test_case->input.size - test_case->sample->body.size +
                        (test_case->frame->kind >= PACKED ? 128 : 0);

    for (uint64_t split_size = 1; split_size <= size; split_size++)
        if ((!compressor && size < 512) || random_below(&test_case->seed, size) < 3)
            check_laws(test_case, "split-size", split_size);
    for (uint64_t i = 0; i < (compressor ? 1 : 6); i++) {
        check_laws(test_case, "splits", 1 + random_below(&test_case->seed, is_whole ? 1 : 12));
        check_laws(test_case, "by=records splits",
                   1 + random_below(&test_case->seed, is_whole ? 1 : 6));
        check_laws(test_case, "records", 1 + random_below(&test_case->seed, 3));
        check_laws(test_case, "max-bytes",
                   frame_size + MAX(44, test_case->sample->body.size / 2) +
                       random_below(&test_case->seed, 9));
    }
    empty_directory("in");
}

static void check_framed_sample(const struct framed_sample *frame, const char *compressor,
                                uint64_t seed)
{
    const struct sample *sample = &frame->sample;
    struct test_case test_case = {.sample = sample, .frame = frame, .seed = seed};

    /* Compressed, it stays whole. */
    if (compressor && frame->kind == PARQUET)
        return;
    sm_buffer_add(&test_case.input, sample->header.data, sample->header.size);
    sm_buffer_add(&test_case.input, sample->body.data, sample->body.size);
    sm_buffer_add(&test_case.input, frame->trailer.data, frame->trailer.size);
    if (frame->kind == PARQUET)
        finish_frame(frame, &test_case.input);

    write_input(sample->name, bytes_of(test_case.input), nullptr, 0);
    struct sm_plan *plan = open_plan("null whole-files %s", sample->options);
    for (size_t k = 0; k < SM_COUNT(rendered) && frame->kind == PLAIN; k++)
        send_plan(plan, rendered[k], &test_case.unsplit[k]);
    sm_plan_close(plan);
    empty_directory("in");

    check_sample(&test_case, compressor);
    for (size_t k = 0; k < SM_COUNT(rendered); k++)
        sm_buffer_free(&test_case.unsplit[k]);
    sm_buffer_free(&test_case.input);
}

static void add_tar_entry(struct sm_buffer *out, const char *name, char type, const char *content)
{
    char blocks[1024] = "";
    unsigned sum = 8 * ' ';

    (void)snprintf(blocks, 100, "%s", name);
    (void)snprintf(blocks + 124, 12, "%011o", (unsigned)strlen(content));
    blocks[156] = type;
    for (size_t at = 0; at < 512; at++)
        sum += (unsigned char)blocks[at];
    (void)snprintf(blocks + 148, 8, "%06o", sum);
    (void)snprintf(blocks + 512, 512, "%s", content);
    sm_buffer_add(out, blocks, *content ? 1024 : 512);
}

static void check_tar_sample(const char *compressor, uint64_t seed)
{
    static const char zeros[1536];
    struct sm_buffer header = {};
    struct sm_buffer body = {};

    add_tar_entry(&header, "global", 'g', "13 comment=a\n");
    add_tar_entry(&body, "long", 'L', "a.txt");
    add_tar_entry(&body, "a", '0', "one");
    add_tar_entry(&body, "b/", '5', "");
    add_tar_entry(&body, "pax", 'x', "14 path=b/c.d\n");
    add_tar_entry(&body, "c", '0', "two");
    check_framed_sample(
        &(struct framed_sample){{"a.tar", "", bytes_of(header), bytes_of(body), B("one\0\0two\0")},
                                .trailer = {zeros, sizeof zeros},
                                .closing = {zeros, 1024}},
        compressor, seed);
    sm_buffer_free(&header);
    sm_buffer_free(&body);
}

static void check_samples(const char *compressor, uint64_t seed)
{
    for (size_t i = 0; i < SM_COUNT(samples); i++)
        check_framed_sample(&(struct framed_sample){.sample = samples[i]}, compressor, seed++);
    for (size_t i = 0; i < SM_COUNT(framed_samples); i++)
        check_framed_sample(&framed_samples[i], compressor, seed++);
    check_tar_sample(compressor, seed);
}

static uint64_t chosen_seed()
{
    const char *text = getenv("SEED");

    return text ? strtoull(text, nullptr, 10) : 1;
}

static void laws_hold_for_plain_files(void **)
{
    check_samples(nullptr, chosen_seed());
}

static void laws_hold_over_every_codec(void **)
{
    for (size_t i = 0; get_compressor_name(i); i++)
        check_samples(get_compressor_name(i), chosen_seed() + 100 * i);
}

int main()
{
    const struct CMUnitTest tests[] = {
        scratch_test(laws_hold_for_plain_files),
        scratch_test(laws_hold_over_every_codec),
    };

    printf("SEED=%" PRIu64 "\n", chosen_seed());
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
