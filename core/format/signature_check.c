#include "format/signature_check.h"

#include "format/common/binary_detection.h"
#include "format/common/file_name.h"
#include "format/common/rules.h"
#include "format/common/window.h"

#include <strings.h>

/* Extensions that only one binary format uses. */
static const struct required_signature {
    const char *extensions;
    const char *format_name;
    bool may_be_empty; /* the format's own readers accept 0 bytes */
} required_signatures[] = {
    {".tar " SM_PACKED_TAR_EXTENSIONS, "tar", true},
    {".parquet", "Parquet", false},
    {".avro", "Avro", false},
    {".bam", "BAM", false},
    {".bcf", "BCF", false},
    {".cram", "CRAM", false},
    {".orc", "ORC", true},
    {".npy", "NumPy", false},
};

static const struct sm_format *const binary_formats[] = {
    &sm_format_tar, &sm_format_tfrecord, &sm_format_parquet, &sm_format_avro,
    &sm_format_bam, &sm_format_bcf,      &sm_format_cram,    &sm_format_seq,
};

static bool has_magic(struct sm_parser *parser, const struct sm_format *format,
                      struct sm_window head)
{
    bool matches = false;

    parser->format = format;
    return format->recognise && format->recognise(parser, head, SM_BY_MAGIC, &matches) == SM_DONE &&
           matches;
}

static enum sm_verdict check_forced_format(struct sm_parser *parser, const struct sm_format *forced,
                                           struct sm_window head)
{
    if (has_magic(parser, forced, head))
        return SM_DONE;

    const char *actual = nullptr;
    parser->name = sm_bytes_of(""); /* only content can contradict --format */
    for (size_t i = 0; !actual && i < SM_COUNT(binary_formats); i++)
        if (has_magic(parser, binary_formats[i], head))
            actual = binary_formats[i]->name;
    if (!actual)
        actual = sm_find_signature(parser, head);
    if (!actual || strcasecmp(actual, forced->name) == 0)
        return SM_DONE;
    return parser->reject(parser, EINVAL, 0,
                          "--format %s contradicts the file's %s signature; omit --format",
                          forced->name, actual);
}

/* PyTorch checkpoints named .pth.tar are zip files or pickles. */
static bool is_pickle(struct sm_window head)
{
    return head.size > 1 && head.data[0] == '\x80' && head.data[1] >= 2 && head.data[1] <= 5;
}

/* A file with the intact signature of another format is misnamed, not corrupt. */
static enum sm_verdict check_extension(struct sm_parser *parser, struct sm_window head)
{
    for (size_t i = 0; i < SM_COUNT(required_signatures); i++) {
        const struct required_signature *required = &required_signatures[i];

        if (!sm_has_extension(parser, required->extensions))
            continue;
        if (!head.size && !required->may_be_empty)
            return sm_reject(parser, 0,
                             "the file has 0 bytes, which is not valid %s; restore it, or "
                             "omit it with --exclude",
                             required->format_name);
        if (head.size && !sm_find_signature(parser, head) && !is_pickle(head))
            return sm_reject(parser, 0, "the extension says %s, but that signature is missing; %s",
                             required->format_name,
                             sm_is_text(head) && sm_is_line_oriented(head)
                                 ? "the content is text, so rename the file or name its --format"
                                 : "restore the file, or omit it with --exclude");
    }
    return SM_DONE;
}

/* `whole` and `fixed` apply to any bytes, and a plug-in may read any binary format. */
static bool can_read_any_content(const struct sm_formats *formats, const struct sm_format *format)
{
    return format == &sm_format_whole || format == &sm_format_fixed ||
           sm_formats_is_plugin(formats, format);
}

enum sm_verdict sm_check_signature(const struct sm_formats *formats, struct sm_probe *probe)
{
    const struct sm_format_options *options = sm_formats_get_options(formats);
    const struct sm_format *forced = sm_formats_get_forced(formats);

    if (!sm_get_rules(options).checks_signatures ||
        (forced ? can_read_any_content(formats, forced) : probe->format != &sm_format_whole))
        return SM_DONE;
    SM_CLEANUP(sm_parser_context_free) struct sm_parser_context context;
    sm_parser_context_init(&context, probe->format, options, &probe->layout);
    context.parser.name = probe->name;
    context.parser.tail = probe->tail;

    enum sm_verdict status = forced ? check_forced_format(&context.parser, forced, probe->head)
                                    : check_extension(&context.parser, probe->head);
    if (status == SM_FAILED)
        probe->error = context.error;
    return status;
}
