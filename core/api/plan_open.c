/* The constructors and the destructor of struct sm_plan. */
#include "base/io.h"
#include "base/url.h"
#include "dataset/dataset_open.h"
#include "partition/partition.h"
#include "plan/locations.h"
#include "plan/planner.h"
#include "plan/reorder.h"
#include "plan/reorder_pipe.h"
#include "plan/streamed.h"
#include "plan/summary.h"
#include "plan_file/plan_file.h"
#include "remote/request.h"

/* Takes ownership of `options`. If that is null, returns null and leaves `err` as it is. */
static struct sm_plan *new_plan(struct sm_options *options, struct sm_error *err)
{
    struct sm_plan *plan = options ? sm_new(1, sizeof *plan, err) : nullptr;

    if (!plan) {
        sm_options_free(options);
        return nullptr;
    }
    plan->options = options;
    if (sm_settings_read(&plan->settings, options, err) == 0)
        return plan;
    sm_plan_close(plan);
    return nullptr;
}

static void identify_splits(struct sm_plan *plan)
{
    plan->split_total = plan->split_count;
    plan->digest = sm_plan_compute_digest(plan, true);
    plan->split_digest = sm_plan_compute_digest(plan, false);
}

static int compute_splits(struct sm_plan *plan, struct sm_dataset *dataset, struct sm_error *err)
{
    SM_DECODER_THREAD_SCOPE(dataset->io.decoders);
    if (sm_plan_attach(plan, dataset, err) < 0 ||
        (sm_is_copying(&plan->settings) ? sm_plan_divide_copy : sm_plan_divide)(plan, err) < 0)
        return -1;
    identify_splits(plan);
    return sm_is_copying(&plan->settings) ? 0 : sm_plan_locate_hosts(plan, err);
}

static bool is_url(const char *input)
{
    return sm_url_get_scheme(input) != SM_URL_NONE;
}

static int download_plan(const char *url, struct sm_buffer *text, struct sm_error *err)
{
    struct sm_store *store = sm_store_open(false, err);
    struct sm_http_request request = {.url = url, .output = text};
    int result = store ? sm_remote_send_request(store, &request, nullptr, err) : -1;

    sm_store_close(store);
    return result;
}

static int load_file(struct sm_plan *plan, struct sm_error *err)
{
    const char *path = plan->settings.plan;
    SM_AUTO_FREE struct sm_buffer text = {};

    if ((is_url(path) ? download_plan : sm_read_file)(path, &text, err) < 0)
        return -1;
    return sm_plan_load(plan, is_url(path) ? SM_REDACTED(path) : path, sm_buffer_get_bytes(&text),
                        err);
}

/* Applies --only, then computes the stored size and the summary of the remaining splits. */
static int finalize_plan(struct sm_plan *plan, struct sm_error *err)
{
    const struct sm_index_set *only = &plan->settings.only;

    if (sm_index_set_check(only, plan->split_total, err) < 0 ||
        (sm_index_set_is_given(only) && sm_plan_select(plan, only, err) < 0))
        return -1;
    if (!plan->calculator.dataset)
        plan->stored_size = 0;
    for (size_t i = 0; i < plan->splits.count; i++)
        for (size_t k = 0; k < plan->splits.items[i].piece_count; k++)
            plan->stored_size += sm_plan_get_split(plan, i).pieces[k].length;
    sm_plan_summarize(plan, &plan->summary);
    return sm_buffer_check(&plan->summary, err);
}

static struct sm_plan *finalize_or_close(struct sm_plan *plan, int result, struct sm_error *err)
{
    if (result == 0 && finalize_plan(plan, err) == 0)
        return plan;
    sm_plan_close(plan);
    return nullptr;
}

/* Returns 1, 0 if `pipe` must be spooled, or -1. */
static int open_pipe(struct sm_plan *plan, struct sm_pipe *pipe, size_t max_split_count,
                     struct sm_error *err)
{
    bool is_distributed = sm_settings_can_distribute(&plan->settings, max_split_count);
    int result = sm_plan_start_streaming(plan, pipe, is_distributed, err);

    if (result <= 0 || !sm_is_copying(&plan->settings))
        return result;
    result = sm_plan_reorder_pipe(plan, is_distributed, err);
    if (result > 0)
        identify_splits(plan);
    return result;
}

/* What the caller of a constructor accepts; see splitmount_stream.h. */
struct open_mode {
    bool may_stream;
    size_t max_split_count; /* of a round-robin plan */
    bool is_sent_once;
};

static bool can_stream(const struct sm_plan *plan)
{
    const sm_string_list *inputs = &plan->options->inputs;

    if (inputs->count != 1 || !sm_settings_can_stream(&plan->settings))
        return false;
    return is_url(inputs->items[0]) ? !plan->settings.stdin_name : sm_is_pipe(inputs->items[0]);
}

/* Sets plan->own_dataset. If the only input is read as a pipe, that has no files, and `*pipe` is
 * set. */
static int open_dataset(struct sm_plan *plan, bool may_stream, struct sm_pipe **pipe,
                        struct sm_error *err)
{
    char *const *inputs = plan->options->inputs.items;

    if (sm_plan_check_split_count(plan->settings.splits, err) < 0)
        return -1;
    if (!may_stream || !can_stream(plan))
        plan->own_dataset = sm_dataset_open(plan->options, err);
    else if (is_url(inputs[0]))
        plan->own_dataset = sm_dataset_open_url(plan->options, pipe, err);
    else if ((*pipe = sm_pipe_open(inputs[0], plan->settings.stdin_name, err)))
        plan->own_dataset = sm_dataset_new(plan->options, err);
    return plan->own_dataset ? 0 : -1;
}

static struct sm_plan *open_plan(const struct sm_options *options, struct open_mode mode,
                                 struct sm_error *err);

/* Returns a new plan with the options of `plan`, which it closes. Takes ownership of `pipe`. */
static struct sm_plan *reopen_spooled(struct sm_plan *plan, struct sm_pipe *pipe,
                                      struct sm_error *err)
{
    plan->options->pipe = pipe;
    struct sm_plan *spooled =
        open_plan(plan->options, (struct open_mode){.is_sent_once = plan->is_sent_once}, err);

    /* A download must end before the dataset that has its client. */
    plan->options->pipe = nullptr;
    sm_pipe_release(pipe);
    sm_plan_close(plan);
    return spooled;
}

static struct sm_plan *open_plan(const struct sm_options *options, struct open_mode mode,
                                 struct sm_error *err)
{
    struct sm_plan *plan = new_plan(sm_options_copy(options, err), err);
    struct sm_pipe *pipe = nullptr;

    if (!plan)
        return nullptr;
    if (plan->settings.plan)
        return finalize_or_close(plan, load_file(plan, err), err);
    plan->is_sent_once = mode.is_sent_once;
    int result = open_dataset(plan, mode.may_stream, &pipe, err);

    if (result == 0 && !pipe)
        result = compute_splits(plan, plan->own_dataset, err);
    else if (result == 0 && (result = open_pipe(plan, pipe, mode.max_split_count, err)) == 0)
        return reopen_spooled(plan, pipe, err);
    sm_pipe_release(pipe);
    return finalize_or_close(plan, MIN(result, 0), err);
}

struct sm_plan *sm_plan_open(const struct sm_options *options, struct sm_error *err)
{
    return open_plan(options, (struct open_mode){}, err);
}

struct sm_plan *sm_plan_open_stream(const struct sm_options *options, struct sm_error *err)
{
    return open_plan(options, (struct open_mode){.may_stream = true}, err);
}

struct sm_plan *sm_plan_open_round_robin(const struct sm_options *options, size_t max_split_count,
                                         struct sm_error *err)
{
    return open_plan(
        options, (struct open_mode){.may_stream = true, .max_split_count = max_split_count}, err);
}

struct sm_plan *sm_plan_open_for_send(const struct sm_options *options, struct sm_error *err)
{
    return open_plan(options, (struct open_mode){.may_stream = true, .is_sent_once = true}, err);
}

struct sm_plan *sm_plan_parse(struct sm_bytes text, const struct sm_options *options,
                              struct sm_error *err)
{
    struct sm_plan *plan = new_plan(sm_options_copy(options, err), err);

    return plan ? finalize_or_close(plan, sm_plan_load(plan, "the plan", text, err), err) : nullptr;
}

struct sm_plan *sm_dataset_plan(struct sm_dataset *dataset, const struct sm_options *splitting,
                                struct sm_error *err)
{
    struct sm_plan *plan = new_plan(sm_options_resplit(dataset->options, splitting, err), err);

    if (!plan)
        return nullptr;
    int result = sm_plan_check_split_count(plan->settings.splits, err);
    return finalize_or_close(plan, result < 0 ? -1 : compute_splits(plan, dataset, err), err);
}

void sm_plan_close(struct sm_plan *plan)
{
    if (!plan || plan->parent) {
        sm_split_plan_free(plan);
        return;
    }
    sm_plan_stop_streaming(plan);
    sm_reordering_free(plan->reordering);
    sm_dataset_close(plan->own_dataset);
    sm_key_free(plan->grouping.key);
    free(plan->pieces.items);
    free(plan->splits.items);
    free(plan->keys.items);
    sm_string_list_free(&plan->directories);
    free(plan->calculator.file_groups.items);
    free(plan->calculator.first_splits);
    sm_string_list_free(&plan->host_lists);
    sm_buffer_free(&plan->summary);
    sm_settings_free(&plan->settings);
    sm_options_free(plan->options);
    free(plan);
}
