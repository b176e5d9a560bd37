#include "format/prefixed/sam_header.h"

#include "codec/endian.h"
#include "format/common/string_util.h"
#include "format/cram/container.h"

/* A BAM header is its magic, the size of the text, the text and a table of references. */
enum { BAM_TEXT_SIZE_OFFSET = 4, BAM_TEXT_OFFSET = 8 };

static bool is_bam_header(struct sm_bytes header)
{
    return header.size >= BAM_TEXT_OFFSET && sm_has_prefix(header, "BAM\1");
}

static struct sm_sam_header parse_bam_header(struct sm_bytes header)
{
    struct sm_bytes rest = sm_bytes_from(header, BAM_TEXT_OFFSET);
    size_t size = MIN(rest.size, sm_load_little_endian(header.data + BAM_TEXT_SIZE_OFFSET, 4));

    return (struct sm_sam_header){.format_name = "BAM",
                                  .text = {rest.data, strnlen(rest.data, size)},
                                  .encoding = sm_bytes_from(rest, size),
                                  .encoding_name = "tables of references"};
}

static struct sm_sam_header parse_cram_header(struct sm_bytes header)
{
    struct sm_sam_header parts = {
        .format_name = "CRAM",
        .text = sm_bytes_of(""),
        .encoding = {header.data + SM_CRAM_VERSION_OFFSET, SM_CRAM_VERSION_SIZE},
        .encoding_name = "CRAM versions",
        .indexes_read_groups = true};
    const char *error = nullptr;

    if (sm_cram_read_header(header, &parts.decoded, &(size_t){}, &error) == SM_DONE)
        parts.text = sm_buffer_get_bytes(&parts.decoded);
    return parts;
}

struct sm_sam_header sm_sam_header_parse(struct sm_bytes header)
{
    if (is_bam_header(header))
        return parse_bam_header(header);
    if (sm_cram_has_signature(header))
        return parse_cram_header(header);
    return (struct sm_sam_header){.format_name = "SAM", .text = header};
}

void sm_sam_header_free(struct sm_sam_header *header)
{
    sm_buffer_free(&header->decoded);
}

void sm_sam_header_replace_text(struct sm_bytes header, struct sm_bytes text, struct sm_buffer *out)
{
    SM_CLEANUP(sm_sam_header_free) struct sm_sam_header parts = sm_sam_header_parse(header);

    if (sm_bytes_equal(text, parts.text)) {
        sm_buffer_add(out, header.data, header.size);
    } else if (is_bam_header(header)) {
        sm_buffer_add(out, header.data, BAM_TEXT_SIZE_OFFSET);
        sm_buffer_add_le32(out, (uint32_t)text.size);
        sm_buffer_add(out, text.data, text.size);
        sm_buffer_add(out, parts.encoding.data, parts.encoding.size);
    } else if (!sm_cram_has_signature(header)) {
        sm_buffer_add(out, text.data, text.size);
    } else if (parts.decoded.data) {
        sm_cram_write_header(header, text, out);
    }
    out->failed |= parts.decoded.failed;
}
