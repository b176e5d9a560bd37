#include "common/zip_verification.h"

#include "common/split_iterator.h"

/* A compressed member's decoder verifies the checksum on reaching the end. */
static bool is_stored_member(struct sm_file_info file)
{
    return file.member && !file.codec;
}

bool has_stored_members(const struct sm_plan *plan)
{
    size_t file_count = get_plan_info(plan).file_count;

    for (size_t file = 0; file < file_count; file++)
        if (is_stored_member(get_file_info(plan, file)))
            return true;
    return false;
}

int verify_stored_members(struct sm_plan *plan, struct sm_error *err)
{
    struct sm_plan_info info = get_plan_info(plan);
    struct piece_iterator pieces = ITERATE_PIECES(plan);

    for (size_t file = 0; info.is_reordered && file < info.file_count; file++)
        if (is_stored_member(get_file_info(plan, file)) && sm_file_verify(plan, file, err) < 0)
            return -1;
    while (!info.is_reordered && next_piece(&pieces)) {
        struct sm_file_info file = get_file_info(plan, pieces.piece.file);

        if (is_stored_member(file) &&
            pieces.piece.start + pieces.piece.length >= file.stored_size &&
            sm_file_verify(plan, pieces.piece.file, err) < 0)
            return -1;
    }
    return 0;
}
