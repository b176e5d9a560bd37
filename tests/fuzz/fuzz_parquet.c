/* Whatever passes for Parquet is cut and joined into files that pass for Parquet, with all their
 * rows, and within the sizes that were promised. An input that lacks the magic is tried as the
 * metadata that Arrow, pandas and GeoParquet write. */
#include "format/parquet/arrow_schema.h"
#include "format/parquet/footer.h"
#include "format/parquet/key_value_metadata.h"
#include "format/read_header.h"
#include "support/fuzzing.h"

static void add_property(struct sm_buffer *list, const char *key, struct sm_bytes value)
{
    int last_id = 0;

    sm_thrift_put_binary(list, &last_id, 1, sm_bytes_of(key));
    sm_thrift_put_binary(list, &last_id, 2, value);
    sm_thrift_put_stop(list);
}

static void try_metadata(struct sm_bytes input)
{
    struct sm_buffer raw = {(char *)input.data, input.size, input.size, false};
    struct sm_properties properties[3] = {};
    struct sm_buffer list = {};
    struct sm_buffer out = {};
    struct sm_error err;

    sm_thrift_put_list(&list, 3);
    add_property(&list, "pandas", input);
    add_property(&list, "ARROW:schema", sm_arrow_encode(&raw, &out));
    add_property(&list, "geo", input);
    for (size_t i = 0; i < 2; i++) {
        assert_int_equal(sm_properties_read(&properties[i], bytes_of(list), 9, &err), 0);
        assert_int_equal(sm_properties_describe(&properties[i], sm_bytes_of("\1\2"),
                                                &(struct sm_schema){}, &err),
                         0);
        sm_properties_narrow(&properties[i], 3 + 3 * i, 3);
    }
    assert_int_equal(sm_properties_join(&properties[0], &properties[1], &err), 0);
    out.size = 0;
    sm_properties_write(&properties[0], &out);
    assert_int_equal(sm_properties_read(&properties[2], bytes_of(out), 6, &err), 0);
    for (size_t i = 0; i < SM_COUNT(properties); i++)
        sm_properties_free(&properties[i]);
    sm_buffer_free(&list);
    sm_buffer_free(&out);
}

static int read_bytes(void *bytes, void *buf, size_t size, uint64_t offset, struct sm_error *)
{
    memcpy(buf, ((const struct sm_bytes *)bytes)->data + offset, size);
    return 0;
}

/* Returns -1 unless it is a Parquet file that can be cut. */
static int64_t count_rows(struct sm_bytes file)
{
    struct sm_format_options options = {.rules = SM_RULES};
    struct sm_stored stored = {file.size, read_bytes, &file};
    sm_row_groups row_groups = {};
    struct sm_probe probe = {.head = {file.data, file.size, true, 0},
                             .format = &sm_format_parquet,
                             .file = &stored,
                             .row_groups = &row_groups};
    int64_t rows = sm_header_read(&options, &probe) == SM_DONE && !probe.layout.whole ? 0 : -1;

    for (size_t i = 0; rows >= 0 && i < row_groups.count; i++)
        rows += (int64_t)row_groups.items[i].records;
    free(row_groups.items);
    return rows;
}

static void check_splits(struct sm_plan *plan, int64_t rows, size_t max_size)
{
    struct sm_buffer data = {};

    for (size_t split = 0; split < count_splits(plan); split++) {
        data.size = 0;
        read_view(plan, split, SM_VIEW_DATA, &data);

        int64_t own = count_rows(bytes_of(data));
        assert_true(own >= 0 && data.size <= max_size);
        rows -= own;
    }
    assert_int_equal(rows, 0);
    sm_buffer_free(&data);
    sm_plan_close(plan);
}

static void test_case(struct sm_bytes input)
{
    struct sm_error err;

    if (!sm_starts_with(input, sm_bytes_of(SM_PARQUET_MAGIC))) {
        try_metadata(input);
        return;
    }

    int64_t rows = count_rows(input);
    if (rows < 0 || rows > INT64_MAX / 2)
        return;
    write_input("a", input, nullptr, 0);
    write_input("b", input, nullptr, 0);
    check_splits(open_plan("format=parquet threads=1 splits=5"), 2 * rows, SIZE_MAX);

    size_t limit = input.size * 3 / 2;
    struct sm_plan *plan = try_plan(&err, "format=parquet threads=1 combine max-bytes=%zu", limit);
    if (plan)
        check_splits(plan, 2 * rows, limit);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    return fuzz_in_scratch(nullptr, test_case, data, size);
}
