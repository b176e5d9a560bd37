/* Helpers for struct sm_writer. Writes return 0, or -1 with `err` filled. */
#pragma once

#include "base/io.h"

SM_MUST_USE static inline int sm_write(struct sm_writer writer, struct sm_bytes bytes,
                                       struct sm_error *err)
{
    return bytes.size ? writer.write(writer.context, bytes, err) : 0;
}

static inline int sm_write_to_descriptor(void *fd, struct sm_bytes bytes, struct sm_error *err)
{
    if (sm_write_all(*(const int *)fd, bytes.data, bytes.size) < 0)
        return sm_fail_errno(err, nullptr, "write the output");
    return 0;
}

/* Returns the writer of `sink`, which is valid as long as `sink` is. */
static inline struct sm_writer sm_sink_get_writer(const struct sm_sink *sink)
{
    return sink->writer.write ? sink->writer
                              : (struct sm_writer){sm_write_to_descriptor, (void *)&sink->fd};
}
