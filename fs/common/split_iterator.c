#include "common/split_iterator.h"

#include <stdio.h>

struct sm_plan_info get_plan_info(const struct sm_plan *plan)
{
    struct sm_plan_info info = {};

    if (plan)
        sm_plan_get_info(plan, &info);
    return info;
}

struct sm_file_info get_file_info(const struct sm_plan *plan, size_t file)
{
    struct sm_file_info info;

    sm_file_get_info(plan, file, &info);
    return info;
}

struct split get_split(struct sm_plan *plan, size_t position)
{
    struct split split = {.plan = plan, .position = position, .sequence = position};

    sm_split_get_info(plan, position, &split.info);
    split.index = split.info.index;
    return split;
}

struct sm_piece_info get_piece_info(const struct split *split, size_t piece)
{
    struct sm_piece_info info;

    sm_piece_get_info(split->plan, split->position, piece, &info);
    return info;
}

int send_split(const struct split *split, enum sm_mate mate, enum sm_view_kind kind,
               const struct sm_sink *sink, struct sm_error *err)
{
    struct sm_view *view = sm_view_open(split->plan, split->position, mate, kind, err);
    int result = view ? sm_view_send(view, sink, err) : -1;

    sm_view_close(view);
    return result;
}

bool next_split(struct split_iterator *splits, struct split *split)
{
    if (splits->stream) {
        struct sm_plan *plan = split_stream_take(splits->stream);

        if (!plan)
            return false;
        *split = get_split(plan, 0);
        split->sequence = split->index;
        return true;
    }
    size_t position = splits->next_position++;

    if (position >= splits->split_count)
        return false;
    *split = get_split(splits->plan, position);
    split->is_last = position + 1 == splits->split_count;
    return true;
}

void release_split(struct split *split)
{
    if (sm_plan_is_streamed(split->plan))
        sm_plan_close(split->plan);
}

const char *format_padded_index(size_t index, int width, char text[PADDED_INDEX_BYTES])
{
    int excess = snprintf(text + 1, PADDED_INDEX_BYTES - 1, "%0*zu", width, index) - width;

    text[0] = (char)('a' + excess - 1);
    return excess ? text : text + 1;
}

bool next_piece(struct piece_iterator *pieces)
{
    for (; pieces->next_piece == pieces->split.info.piece_count; pieces->next_piece = 0)
        if (!next_split(&pieces->splits, &pieces->split))
            return false;
    pieces->piece = get_piece_info(&pieces->split, pieces->next_piece++);
    return true;
}
