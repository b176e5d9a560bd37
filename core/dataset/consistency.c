#include "dataset/consistency.h"

/* In the order in which they run. Each hook skips the files that it does not apply to. */
static const struct {
    int (*run)(struct sm_dataset *dataset, struct sm_error *err);
    bool runs_on_restored;
} hooks[] = {
    {sm_dataset_check_csv_headers, false},
    {sm_dataset_compare_quoting, true},
    {sm_dataset_match_xml_siblings, false},
};

int sm_dataset_reconcile(struct sm_dataset *dataset, enum sm_layout_origin origin,
                         struct sm_error *err)
{
    for (size_t i = 0; i < SM_COUNT(hooks); i++)
        if ((origin == SM_FILES_DETECTED || hooks[i].runs_on_restored) &&
            hooks[i].run(dataset, err) < 0)
            return -1;
    return 0;
}
