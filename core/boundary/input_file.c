#include "boundary/input_file.h"

#include "base/hash.h"
#include "format/common/rules.h"

int sm_file_fail(const struct sm_file *file, int code, uint64_t decoded_offset, const char *cause,
                 struct sm_error *err)
{
    return sm_fail_in(err, code, file->source.path, "at %sbyte %" PRIu64 ": %s",
                      file->stream.codec ? "decoded " : "", decoded_offset, cause);
}

int sm_file_check_error(const struct sm_file *file, struct sm_error *err)
{
    return file->error ? sm_fail_with(err, file->error) : 0;
}

int sm_file_check(struct sm_file *file, struct sm_error *err)
{
    if (sm_file_check_error(file, err) < 0 || sm_source_check(&file->source, err) < 0)
        return -1;
    return sm_stream_check_corruption(&file->stream, err);
}

const char *sm_file_get_unsplittable_reason(const struct sm_file *file)
{
    if (file->error)
        return "it is corrupt";
    if (!file->source.identity.size)
        return "it is empty";
    return file->layout.whole_reason ? file->layout.whole_reason : "its format cannot be cut";
}

bool sm_file_is_split_by_size(const struct sm_file *file)
{
    const struct sm_codec *codec = file->stream.codec;

    if (file->layout.whole || !codec)
        return !file->layout.whole;

    const struct sm_format_options *options = sm_formats_get_options(file->formats);
    return sm_get_rules(options).uses_hadoop_codecs
               ? file->splits_at_units && !options->record_length
               : codec->splittable;
}

void sm_file_add_unsplit_reason(const struct sm_file *file, struct sm_buffer *out)
{
    if (file->layout.whole)
        sm_buffer_printf(out, "%s", sm_file_get_unsplittable_reason(file));
    else if (sm_get_rules(sm_formats_get_options(file->formats)).uses_hadoop_codecs)
        sm_buffer_printf(out, "Hadoop does not cut it");
    else
        sm_buffer_printf(out, "this %s cannot be entered in the middle (-n cuts it anyway)",
                         file->stream.codec->name);
}

struct sm_bytes sm_file_get_columns(const struct sm_file *file)
{
    const struct sm_layout *layout = &file->layout;

    if (!layout->columns_size || layout->title_size + layout->columns_size > file->preamble.size)
        return (struct sm_bytes){"", 0};
    return (struct sm_bytes){file->preamble.data + layout->title_size, layout->columns_size};
}

bool sm_files_have_same_dialect(const struct sm_file *a, const struct sm_file *b)
{
    return a->format == b->format &&
           !((a->layout.dialect ^ b->layout.dialect) & ~a->format->incidental_bits);
}

bool sm_files_are_compatible(const struct sm_file *a, const struct sm_file *b)
{
    return !a->layout.whole && !b->layout.whole && sm_files_have_same_dialect(a, b) &&
           a->layout.schema == b->layout.schema && !sm_file_is_uncombinable(a) &&
           !sm_file_is_uncombinable(b) &&
           sm_bytes_equal(sm_file_get_columns(a), sm_file_get_columns(b));
}

/* Whether `first` followed by `second` ends with `ending`. */
static bool has_joined_suffix(struct sm_bytes first, struct sm_bytes second, struct sm_bytes ending)
{
    size_t in_second = MIN(second.size, ending.size);
    size_t in_first = ending.size - in_second;

    return in_first <= first.size &&
           memcmp(first.data + first.size - in_first, ending.data, in_first) == 0 &&
           memcmp(second.data + second.size - in_second, ending.data + in_first, in_second) == 0;
}

struct sm_bytes sm_layout_get_missing_terminator(const struct sm_layout *layout,
                                                 struct sm_bytes tail)
{
    struct sm_bytes terminator = {layout->terminator.data, 0};

    /* After "a\n", all of "\n\n" would leave a byte over, to start the next file's record. */
    while (layout->ending.size && terminator.size < layout->terminator.size &&
           !has_joined_suffix(tail, terminator, layout->ending))
        terminator.size++;
    return terminator;
}

struct sm_bytes sm_file_get_missing_terminator(const struct sm_file *file, struct sm_bytes tail)
{
    return file->is_followed ? sm_layout_get_missing_terminator(&file->layout, tail)
                             : (struct sm_bytes){file->layout.terminator.data, 0};
}

uint64_t sm_file_compute_digest(const struct sm_file *file, uint64_t digest)
{
    const struct sm_identity *identity = &file->source.identity;
    uint64_t fields[] = {identity->size,        (uint64_t)identity->mtime_ns,
                         identity->fingerprint, (uint64_t)file->source.metadata.ctime_ns,
                         file->layout.dialect,  file->layout.header_size,
                         file->layout.grouped};

    digest = sm_hash_string(sm_hash_string(digest, file->format->name),
                            file->stream.codec ? file->stream.codec->name : nullptr);
    return XXH3_64bits_withSeed(fields, sizeof fields, digest);
}
