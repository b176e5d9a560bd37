/* The record loop of BAM and BCF, whose records start with fixed fields that give their size. The
 * functions are inline so that `measure` is a direct call. */
#pragma once

#include "format/common/window.h"

struct sm_hts_framing {
    size_t fixed_size;
    /* Checks the fixed fields of `record`, and sets `*size` to its total size. Returns an error
     * message, or null if they are valid. */
    const char *(*measure)(const struct sm_layout *layout, const char *record, size_t *size);
    const char *truncation_error;
};

/* As the `next` callback, but it does not emit the record. */
[[gnu::always_inline]] static inline enum sm_verdict
sm_hts_find_record(const struct sm_hts_framing *framing, struct sm_parser *parser,
                   struct sm_window window, size_t *used)
{
    size_t size = framing->fixed_size;
    const char *error =
        window.size < size ? nullptr : framing->measure(parser->layout, window.data, &size);

    if (error)
        return sm_reject(parser, 0, "%s", error);
    if (window.size < size)
        return window.last ? sm_reject(parser, 0, "%s", framing->truncation_error) : SM_MORE;
    *used = size;
    return SM_DONE;
}

/* As the `skip` callback. */
[[gnu::always_inline]] static inline size_t
sm_hts_skip_records(const struct sm_hts_framing *framing, struct sm_parser *parser,
                    struct sm_window window, uint64_t max_records)
{
    size_t offset = 0;
    uint64_t count = 0;

    for (size_t size = 0; count < max_records && window.size - offset >= framing->fixed_size;
         count++, offset += size)
        if (framing->measure(parser->layout, window.data + offset, &size) ||
            size > window.size - offset)
            break;
    parser->count += count;
    return offset;
}
