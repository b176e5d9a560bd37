/* The views' file names. */
#include "base/buffer.h"

static const char *const names[] = {
    [SM_VIEW_DATA] = "data",       [SM_VIEW_BODY] = "body",
    [SM_VIEW_RECORDS] = "records", [SM_VIEW_KEYS] = "keys",
    [SM_VIEW_VALUES] = "values",   [SM_VIEW_JSONL] = "records.jsonl",
    [SM_VIEW_INFO] = "info.json",  [SM_VIEW_MANIFEST] = "manifest.tsv",
};

const char *sm_view_name(enum sm_view_kind kind)
{
    return (size_t)kind < SM_COUNT(names) ? names[kind] : nullptr;
}
