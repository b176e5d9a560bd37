#include "format/schema_difference.h"

#include "format/builtin_hooks.h"
#include "format/common/parser_context.h"
#include "format/schema/description.h"

static bool read_attributes(const struct sm_format *format, const struct sm_format_options *options,
                            struct sm_excerpt file, struct sm_buffer *attributes)
{
    auto describe_schema = sm_get_builtin_hooks(format->name)->describe_schema;
    struct sm_layout layout = *file.layout;
    struct sm_schema schema = {.attributes = attributes};

    SM_CLEANUP(sm_parser_context_free) struct sm_parser_context context;
    sm_parser_context_init(&context, format, options, &layout);
    return describe_schema && describe_schema(&context.parser, file, &schema) == SM_DONE;
}

void sm_append_schema_difference(const struct sm_format *format,
                                 const struct sm_format_options *options, struct sm_excerpt first,
                                 struct sm_excerpt other, struct sm_buffer *out)
{
    SM_AUTO_FREE struct sm_buffer in_first = {};
    SM_AUTO_FREE struct sm_buffer in_other = {};

    if (!read_attributes(format, options, first, &in_first) ||
        !read_attributes(format, options, other, &in_other) ||
        !sm_schema_append_difference(&in_first, &in_other, out))
        sm_buffer_printf(out, "their schemas differ");
}
