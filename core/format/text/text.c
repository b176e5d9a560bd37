/* text: a record is a line. */
#include "format/common/lines.h"

const struct sm_format sm_format_text = {
    .name = "text",
    .is_log = true,
    .header = sm_lines_parse_header,
    .sync = sm_lines_sync,
    .next = sm_lines_next,
    .skip = sm_lines_skip,
    .list = sm_lines_list,
};
