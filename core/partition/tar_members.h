/* Tar members whose meaning depends on their order: a hard link must follow its target, and members
 * with equal names overwrite each other, or form one WebDataset sample once they are adjacent. */
#pragma once

#include "boundary/input_file.h"

/* The members seen so far. Any number of threads may share one. */
struct sm_tar_members {
    const char *option; /* that reorders or samples, for messages */
    bool allows_equal_names;
    pthread_mutex_t lock; /* guards `tree` */
    void *tree;           /* for tsearch; starts null */
};

/* Whether the members of `file` have to be checked. */
bool sm_tar_members_need_check(const struct sm_file *file);

void sm_tar_members_free(struct sm_tar_members *members);

/* Fails with ENOTSUP if the member cannot be reordered. `record` was parsed with parser.brief, so
 * that its value follows its header block, and its offset is in the decoded file. */
SM_MUST_USE int sm_tar_members_add(struct sm_tar_members *members, const struct sm_file *file,
                                   const struct sm_record *record, struct sm_error *err);
