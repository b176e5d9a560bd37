#include "cli/commands.h"
#include "common/progress.h"
#include "common/split_iterator.h"
#include "common/terminal.h"
#include "splitmount_info.h"

#include <unistd.h>

static int write_overview(void *, struct sm_bytes text, struct sm_error *err)
{
    progress_end();
    return sm_write_all(STDOUT_FILENO, text.data, text.size) < 0
               ? sm_fail_errno(err, nullptr, "write the output")
               : 0;
}

int info_command(const struct arguments *args, struct sm_plan *plan, struct sm_error *err)
{
    unsigned flags = (args->values[OPTION_COUNT] ? SM_OVERVIEW_COUNT : 0U) |
                     (args->values[OPTION_JSON] ? SM_OVERVIEW_JSON : 0U) |
                     (*get_output_styles().strong ? SM_OVERVIEW_COLOR : 0U);
    int width = isatty(STDOUT_FILENO) ? terminal_get_column_count(STDOUT_FILENO) : 0;

    if (args->values[OPTION_COUNT] && !args->values[OPTION_QUIET])
        progress_begin("counting", get_plan_info(plan).stored_size, 0);
    int result = sm_plan_write_overview(plan, flags, (size_t)width,
                                        (struct sm_writer){.write = write_overview}, err);

    progress_end();
    return result == 0 ? 0 : -1;
}
