#include "format/common/binary_detection.h"

#include "format/common/file_name.h"
#include "format/common/lines.h"
#include "format/common/rules.h"

static const char container_extensions[] =
    ".parquet .orc .avro .arrow .feather .h5 .hdf5 .npy .npz .pkl .safetensors .tfrecord .sqlite "
    ".bam .bai .bcf .cram .crai .csi .tbi .2bit .bigwig .bigbed "
    ".zip .jar .tar .tgz .tbz2 .txz .7z .rar .pdf .xls .xlsx .ods .doc .docx .pptx "
    ".png .jpg .jpeg .gif .tif .tiff .webp .mp3 .mp4 .wav .flac";

static const struct magic {
    const char *bytes;
    const char *format_name;
    bool is_word; /* text can start this way too: ORCID, or the gene PAR1 */
} magics[] = {
    {"PAR1", "Parquet", true},       {"ORC", "ORC", true},      {"ARROW1", "Arrow", true},
    {"CRAM", "CRAM", true},          {"Obj\1", "Avro", false},  {"BAM\1", "BAM", false},
    {"BCF\2", "BCF", false},         {"PK\3\4", "zip", false},  {"%PDF-", "PDF", false},
    {"\211HDF", "HDF5", false},      {"\211PNG", "PNG", false}, {"\223NUMPY", "NumPy", false},
    {"\377\330\377", "JPEG", false},
};

/* Ignores NUL, whitespace and ESC, which starts colour codes. */
static bool has_control_bytes(struct sm_bytes text)
{
    for (size_t i = 0; i < text.size; i++) {
        unsigned char byte = (unsigned char)text.data[i];
        if ((byte && byte < '\t') || (byte > '\r' && byte < '\033'))
            return true;
    }
    return false;
}

/* Columnar files repeat their magic at the end; ORC puts one more byte after it. */
static bool has_trailing_magic(struct sm_bytes tail, struct sm_bytes magic)
{
    return sm_ends_with(tail, magic) ||
           (tail.size && tail.data[tail.size - 1] != '\n' &&
            sm_ends_with((struct sm_bytes){tail.data, tail.size - 1}, magic));
}

const char *sm_find_signature(const struct sm_parser *parser, struct sm_window head)
{
    struct sm_bytes start = sm_probe_bytes(head);

    for (size_t i = 0; i < SM_COUNT(magics); i++) {
        struct sm_bytes magic = sm_bytes_of(magics[i].bytes);
        if (sm_starts_with(start, magic) && (!magics[i].is_word || has_control_bytes(start) ||
                                             has_trailing_magic(parser->tail, magic)))
            return magics[i].format_name;
    }
    bool detects_plink = sm_get_rules(parser->options).detects_by_content;
    return detects_plink && sm_has_prefix(start, SM_PLINK_MAGIC) ? "PLINK" : nullptr;
}

bool sm_is_binary_container(const struct sm_parser *parser, struct sm_window head)
{
    return sm_find_signature(parser, head) || sm_has_extension(parser, container_extensions);
}

bool sm_has_nul_bytes(struct sm_window head)
{
    return !sm_is_utf16(head) && memchr(head.data, 0, sm_probe_bytes(head).size);
}

bool sm_is_line_oriented(struct sm_window head)
{
    struct sm_bytes start = sm_probe_bytes(head);

    /* In UTF-16 with no BOM, every LF has a NUL beside it. */
    for (size_t at = 1; at + 1 < start.size; at++)
        if (start.data[at] == '\n' && start.data[at - 1] && start.data[at + 1])
            return !has_control_bytes(start);
    return false;
}

bool sm_is_text(struct sm_window head)
{
    struct sm_bytes start = sm_probe_bytes(head);

    /* UTF-16 with no BOM has a NUL by the end of its first line. */
    return !sm_has_nul_bytes(head) ||
           (memchr(start.data, '\n', strnlen(start.data, start.size)) && !has_control_bytes(start));
}
