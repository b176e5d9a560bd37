/* Drives a codec as the engine does, and keeps all that it reports. */
#pragma once

#include "codec/codec.h"

/* Stored bytes behind an input buffer that reads them as it would a file. */
struct stored_file {
    struct sm_bytes bytes;
    size_t chunk_size;
    _Atomic size_t read_size;  /* counts the bytes read */
    _Atomic size_t read_count; /* and the reads */
    size_t failing_read;       /* the one of that count fails with EIO; 0 for none */
};

/* Its path is "sample". Free it with sm_input_free. */
struct sm_input_buffer make_stored_input(struct stored_file *file);

struct boundary {
    enum sm_decode_stop stop;
    uint64_t stored_bit; /* 0 at the end */
    size_t decoded_offset;
    struct sm_partial_crc partial_crc;
    struct sm_buffer snapshot;
};

struct trace {
    const struct sm_codec *codec;
    void *decoder;        /* made by the first run, and used again by later ones */
    size_t out_size;      /* of the buffer that `decode` is given */
    size_t decoded_limit; /* if not 0, passing it is E2BIG */
    bool keep_snapshots;

    struct sm_buffer decoded;
    SM_ARRAY(struct boundary) boundaries; /* after a clean run, the last is the end */
    struct sm_error err;
};

/* Decodes from a boundary of an earlier trace, or from the start if `from` is null. Returns 0, or
 * the error's code. A contract violation aborts. */
int trace_run(struct trace *trace, struct stored_file *file, const struct boundary *from);
void trace_free(struct trace *trace);

/* Whether `rest` is what `whole` saw after its first `boundary_count` boundaries. */
bool trace_continues(const struct trace *whole, size_t boundary_count, const struct trace *rest);

/* The start of the unit that holds `target_bit`. */
uint64_t trace_find_unit(const struct trace *trace, uint64_t target_bit, uint64_t unit_size_bits);

static inline struct sm_bytes buffer_bytes(const struct sm_buffer *buffer)
{
    return (struct sm_bytes){buffer->data, buffer->size};
}
