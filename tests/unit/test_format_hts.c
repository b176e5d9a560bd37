/* Malformed BCF and CRAM, and rewriting a CRAM header. */
#include "format/cram/container.h"
#include "format/prefixed/sam_header.h"
#include "support/fixture.h"

#define DEFINITION_3 "CRAM\3\0abcdefghijklmnopqrst"
#define DEFINITION_2 "CRAM\2\1abcdefghijklmnopqrst"
#define VARIANT(contig) "\30\0\0\0\0\0\0\0" contig "\0\0\0\1\0\0\0\1\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0"

/* Returns the message of the error from reading `content`, or "" if there is none. */
static const char *read_error(struct sm_bytes content, const char *format, struct sm_error *err)
{
    SM_AUTO_FREE struct sm_buffer data = {};

    empty_directory("in");
    write_input("a", content, nullptr, 0);
    struct sm_plan *plan = try_plan(err, "format=%s splits=2", format);
    bool is_valid = plan && try_send_plan(plan, SM_VIEW_DATA, &data, err) == 0;

    sm_plan_close(plan);
    return is_valid ? "" : err->message;
}

/* An EOF container is also valid as an empty data container. */
static void every_truncation_and_corruption_of_cram_is_an_error(void **)
{
    SM_AUTO_FREE struct sm_buffer file = {};
    struct sm_bytes container = sm_cram_get_eof_container(true);
    struct sm_error err;

    sm_cram_write_header(BYTES(DEFINITION_3), BYTES("@SQ\tSN:c\tLN:9\n"), &file);
    sm_buffer_add(&file, container.data, container.size);
    assert_string_equal(read_error(bytes_of(file), "cram", &err), "");
    for (size_t size = 1; size < file.size; size++)
        assert_non_null(
            strstr(read_error((struct sm_bytes){file.data, size}, "cram", &err), "truncated"));
    sm_buffer_add(&file, container.data, container.size);
    for (size_t offset = sizeof DEFINITION_3 - 1; offset < file.size; offset++) {
        file.data[offset] ^= (char)(1 << offset % 8);
        assert_non_null(strstr(read_error(bytes_of(file), "cram", &err), "at byte "));
        file.data[offset] ^= (char)(1 << offset % 8);
    }
    assert_string_equal(read_error(bytes_of(file), "cram", &err), "");
}

/* The block's size is 4 more than the text's, and its encoding grows at each power of 2^7. */
static void cram_header_text_of_any_size_round_trips(void **)
{
    static const size_t sizes[] = {0, 123, 124, 16379, 16380, (1 << 21) - 5, (1 << 21) - 4};
    static char text[1 << 21];

    memset(text, 'x', sizeof text);
    for (size_t index = 0; index < 2 * SM_COUNT(sizes); index++) {
        struct sm_bytes expected = {text, sizes[index / 2]};
        SM_AUTO_FREE struct sm_buffer original = {};
        SM_AUTO_FREE struct sm_buffer rewritten = {};

        sm_cram_write_header(index % 2 ? BYTES(DEFINITION_2) : BYTES(DEFINITION_3), BYTES("@CO\n"),
                             &original);
        sm_sam_header_replace_text(bytes_of(original), expected, &rewritten);
        struct sm_sam_header parts = sm_sam_header_parse(bytes_of(rewritten));
        assert_non_null(parts.decoded.data);
        expect_bytes(parts.text, expected, "the text");
        sm_sam_header_free(&parts);
    }
}

static void bcf_records_are_checked(void **)
{
#define HEADER "BCF\2\2\27\0\0\0##contig=<ID=c,IDX=3>\n\0"
    static const struct {
        const char content[128];
        size_t size;
        const char *error;
    } cases[] = {
#define CASE(content, error) {content, sizeof(content) - 1, error}
        CASE(HEADER VARIANT("\3") VARIANT("\4"), "byte 64: the variant is on a contig"),
        CASE(HEADER VARIANT("\3") "\30", "byte 64: the variant is truncated"),
        CASE(HEADER "\0\0\0\0" VARIANT("\3"), "byte 32: the variant's lengths are invalid"),
        CASE("BCF\2\2\27\0\0\0##contig", "the bcf header is truncated"),
        CASE("BCF\2\3\0\0\0\0", "version 2.3 is not supported"),
    };
    struct sm_error err;

    assert_string_equal(read_error(BYTES(HEADER VARIANT("\3")), "bcf", &err), "");
    for (size_t index = 0; index < SM_COUNT(cases); index++)
        assert_non_null(strstr(
            read_error((struct sm_bytes){cases[index].content, cases[index].size}, "bcf", &err),
            cases[index].error));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(every_truncation_and_corruption_of_cram_is_an_error),
        scratch_test(cram_header_text_of_any_size_round_trips),
        scratch_test(bcf_records_are_checked),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
