/* Any bytes as a zip. Its members stay inside it, and its saved plan reads as the plan did. */
#include "support/fuzzing.h"

#define ZIP "in/a.zip"

static void check_names(const struct sm_plan *plan)
{
    struct sm_plan_info info;
    const char *earlier = "";

    sm_plan_get_info(plan, &info);
    for (size_t i = 0; i < info.file_count; i++) {
        struct sm_file_info file;
        struct sm_buffer steps = {};

        sm_file_get_info(plan, i, &file);
        assert_ptr_equal(file.member, file.path + strlen(ZIP "/"));
        assert_true(strcmp(earlier, file.member) < 0);
        earlier = file.member;
        sm_buffer_printf(&steps, "/%s/", file.member);
        assert_false(strstr(steps.data, "//") || strstr(steps.data, "/./") ||
                     strstr(steps.data, "/../"));
        sm_buffer_free(&steps);
    }
}

static void test_case(struct sm_bytes input)
{
    struct sm_buffer planned = {};
    struct sm_buffer saved = {};
    struct sm_error err;

    write_file(ZIP, input);
    struct sm_plan *plan = try_plan(&err, "threads=1 hidden skip-unreadable splits=3");
    if (!plan)
        return;
    check_names(plan);
    if (try_send_plan(plan, SM_VIEW_BODY, &planned, &err) == 0) {
        assert_int_equal(sm_plan_save(plan, "plan", &err), 0);
        struct sm_plan *loaded = open_plan("threads=1 plan=plan");
        send_plan(loaded, SM_VIEW_BODY, &saved);
        expect_bytes(bytes_of(saved), bytes_of(planned), "the saved plan's records");
        sm_plan_close(loaded);
    }
    exercise_plan(plan);
    sm_buffer_free(&planned);
    sm_buffer_free(&saved);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    return fuzz_in_scratch(nullptr, test_case, data, size);
}
