#include "boundary/derived_file.h"

struct sm_file *sm_file_new_derived(struct sm_source source, const struct sm_file *prototype,
                                    struct sm_error *err)
{
    struct sm_file *file = nullptr;

    if (!(source.path = sm_copy_string(prototype->source.path, err)) ||
        !(source.real_path = sm_copy_string(prototype->source.real_path, err)) ||
        !(file = sm_new(1, sizeof *file, err))) {
        sm_source_free(&source);
        return nullptr;
    }
    source.is_transient = prototype->source.is_transient;
    *file = (struct sm_file){
        .io = prototype->io,
        .formats = prototype->formats,
        .parsing_digest = prototype->parsing_digest,
        .source = source,
        .stream.source = &file->source,
        .format = prototype->format,
        .layout = prototype->layout,
        .traits = prototype->traits,
        .preamble = prototype->preamble,
        .keyed = prototype->keyed,
        .splits_by_first_byte = prototype->splits_by_first_byte,
        .accumulate = prototype->accumulate,
        .name = prototype->name,
        .is_empty = !source.identity.size,
        .has_body = source.identity.size > prototype->preamble.size,
        .is_first = true,
    };
    memcpy(file->extension, prototype->extension, sizeof file->extension);
    return file;
}
