/* The tfrecord format. A record is a length, the CRC of the length, the content and the CRC of the
 * content. The content may hold other records, so split points are found by a sequential scan. */
#include "base/crc.h"
#include "codec/endian.h"
#include "format/common/file_name.h"
#include "format/common/window.h"

enum { LENGTH_SIZE = 8, CRC_SIZE = 4, PREFIX_SIZE = LENGTH_SIZE + CRC_SIZE };

static bool has_valid_crc(const char *data, size_t size)
{
    return sm_load_little_endian(data + size, CRC_SIZE) == sm_compute_masked_crc32c(data, size);
}

static enum sm_verdict tfrecord_next(struct sm_parser *parser, struct sm_window window,
                                     size_t *used)
{
    if (window.size < PREFIX_SIZE)
        return SM_MORE;
    if (!has_valid_crc(window.data, LENGTH_SIZE))
        return sm_reject(parser, 0, "the length of a TFRecord fails its CRC");

    uint64_t size = sm_load_little_endian_64(window.data, LENGTH_SIZE);
    if (size > window.size || window.size - size < PREFIX_SIZE + CRC_SIZE)
        return SM_MORE;
    if (!has_valid_crc(window.data + PREFIX_SIZE, size))
        return sm_reject(parser, 0, "the content of a TFRecord fails its CRC");
    *used = PREFIX_SIZE + size + CRC_SIZE;
    return parser->emit(parser, 0, SM_OFFSET_KEY,
                        sm_slice(window, PREFIX_SIZE, PREFIX_SIZE + size));
}

static enum sm_verdict tfrecord_parse_header(struct sm_parser *parser, struct sm_window)
{
    parser->layout->walk = true;
    parser->layout->lead = 1;
    return SM_DONE;
}

static enum sm_verdict tfrecord_recognise(struct sm_parser *parser, struct sm_window head,
                                          enum sm_clue clue, bool *matches)
{
    *matches = clue == SM_BY_MAGIC &&
               (sm_has_extension(parser, parser->format->extensions) ||
                (head.size >= PREFIX_SIZE && has_valid_crc(head.data, LENGTH_SIZE)));
    return SM_DONE;
}

const struct sm_format sm_format_tfrecord = {
    .name = "tfrecord",
    .extensions = ".tfrecord .tfrecords .tfrec",
    .since_rules = 2,
    .checked = true,
    .recognise = tfrecord_recognise,
    .header = tfrecord_parse_header,
    .next = tfrecord_next,
};
