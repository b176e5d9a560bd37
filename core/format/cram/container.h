/* The framing of a CRAM file of version 2.1, 3.0 or 3.1: a file definition, a container with the
 * SAM header, data containers and an EOF container. A container is a header and a series of blocks.
 * From version 3, the header and each block end with a CRC32. Only the SAM header is decoded. */
#pragma once

#include "format/common/window.h"

#define SM_CRAM_MAGIC "CRAM"

enum { SM_CRAM_VERSION_OFFSET = 4, SM_CRAM_VERSION_SIZE = 2 };

/* Special values of a container's reference. */
enum { SM_CRAM_UNPLACED = -1, SM_CRAM_SEVERAL_REFERENCES = -2 };

/* The fields of a container's header. */
struct sm_cram_container {
    int32_t blocks_size;
    int32_t reference; /* the index of an @SQ line, or a special value */
    int32_t start;     /* the lowest position of its records, from 1 */
    int32_t span;      /* the count of bases from `start` to the highest end of its records */
    int32_t record_count;
    int32_t block_count;
};

/* Returns whether `file` starts with the magic and one of the versions above. */
bool sm_cram_has_signature(struct sm_bytes file);

/* Returns whether `file`, which has that signature, is of a version with checksums. */
static inline bool sm_cram_has_checksums(struct sm_bytes file)
{
    return file.data[SM_CRAM_VERSION_OFFSET] >= 3;
}

/* Returns the fields of the container that starts `bytes`, unchecked. Missing ones are 0. */
struct sm_cram_container sm_cram_peek_container(struct sm_bytes bytes);

/* Checks the container that starts `bytes`, and its blocks. Returns SM_DONE with its total size in
 * `*size`; SM_MORE if it is incomplete; or SM_FAILED with a constant message in `*error`, and the
 * offset of the invalid structure in `*size`. */
enum sm_verdict sm_cram_check_container(struct sm_bytes bytes, bool has_checksums, size_t *size,
                                        const char **error);

bool sm_cram_is_eof_container(const struct sm_cram_container *container);
struct sm_bytes sm_cram_get_eof_container(bool has_checksums);

/* Reads the file definition and the header container of `file`, which has the signature, and
 * appends the SAM text to the empty `text`. Returns as sm_cram_check_container does. After
 * SM_FAILED, text->failed means that memory ran out. */
enum sm_verdict sm_cram_read_header(struct sm_bytes file, struct sm_buffer *text, size_t *size,
                                    const char **error);

/* Appends to `out` the file definition of `file`, which sm_cram_read_header has accepted, and a
 * header container with the uncompressed SAM `text`. */
void sm_cram_write_header(struct sm_bytes file, struct sm_bytes text, struct sm_buffer *out);
