#include "cli/commands.h"
#include "common/progress.h"
#include "common/terminal.h"
#include "run/command.h"

#include <unistd.h>

struct position {
    struct sm_plan *plan;
    size_t split_count;
    size_t split;
    uint64_t split_bytes; /* the stored bytes covered, from the start of `split` */
};

static void update_progress(void *context, uint64_t stored_bytes)
{
    struct position *position = context;
    size_t first_split = position->split;

    position->split_bytes += stored_bytes;
    for (; position->split < position->split_count; position->split++) {
        uint64_t size = get_split(position->plan, position->split).info.stored_size;

        if (position->split_bytes < size)
            break;
        position->split_bytes -= size;
    }
    progress_add(stored_bytes, position->split - first_split);
}

static void update_stream_progress(void *, uint64_t stored_bytes)
{
    progress_add(stored_bytes, stored_bytes == 0);
}

int cat_command(const struct arguments *args, struct sm_plan *plan, struct sm_error *err)
{
    const struct run_settings *settings = &args->run;
    struct sm_plan_info info = get_plan_info(plan);
    bool is_streamed = sm_plan_is_streamed(plan);
    struct position position = {.plan = plan, .split_count = info.split_count};
    struct sm_sink sink = {.fd = STDOUT_FILENO, .context = &position, .gather = settings->gather};

    report_unread_mates(settings, plan);

    if (!settings->quiet && !isatty(STDOUT_FILENO) &&
        (settings->keep_progress || !is_pipe_or_socket(STDOUT_FILENO)) &&
        progress_begin("cat", info.stored_size, is_streamed ? PROGRESS_STREAM : info.split_count))
        sink.advance = is_streamed ? update_stream_progress : update_progress;
    enlarge_pipe(STDOUT_FILENO, MAX_PIPE_BYTES);
    int result = sm_plan_send(plan, settings->mate, settings->view, &sink, err);

    progress_end();
    return result;
}
