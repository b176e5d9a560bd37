#include "support/fuzzing.h"

#include "splitmount_info.h"

#include <fcntl.h>
#include <unistd.h>

enum { MAX_SPLITS_READ = 8 };

static void *scratch;

static void remove_scratch()
{
    leave_scratch(&scratch);
}

int fuzz_in_scratch(void (*prepare)(), void (*test_case)(struct sm_bytes input),
                    const uint8_t *data, size_t size)
{
    int home = open(".", O_PATH | O_CLOEXEC);
    bool is_new = !scratch;

    /* Outside a test, cmocka would exit quietly. */
    setenv("CMOCKA_TEST_ABORT", "1", 0);
    if (is_new ? enter_scratch(&scratch) < 0 || atexit(remove_scratch) != 0 : chdir(scratch) < 0)
        abort();
    if (is_new && prepare)
        prepare();
    test_case((struct sm_bytes){(const char *)data, size});
    if (fchdir(home) < 0)
        abort();
    close(home);
    return 0;
}

void exercise_plan(struct sm_plan *plan)
{
    struct sm_buffer out = {};
    struct sm_error err;

    for (size_t split = plan ? MIN(count_splits(plan), MAX_SPLITS_READ) : 0; split--;) {
        static const enum sm_view_kind kinds[] = {SM_VIEW_DATA, SM_VIEW_JSONL, SM_VIEW_INFO};
        for (size_t i = 0; i < SM_COUNT(kinds); i++) {
            struct sm_view *view = sm_view_open(plan, split, SM_ALL, kinds[i], &err);
            char start[4096];
            if (view)
                (void)!sm_view_read(view, start, sizeof start, 0, &err);
            sm_view_close(view);
        }
    }
    struct sm_view *overview = plan ? sm_view_open_overview(plan, &err) : nullptr;

    if (overview)
        (void)!sm_view_size(overview, &err);
    sm_view_close(overview);
    if (plan && count_splits(plan) <= MAX_SPLITS_READ)
        (void)try_send_plan(plan, SM_VIEW_BODY, &out, &err);
    sm_buffer_free(&out);
    sm_plan_close(plan);
}
