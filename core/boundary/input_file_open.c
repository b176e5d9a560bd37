#include "boundary/input_file_open.h"

#include "boundary/gene_regions.h"
#include "boundary/record_index.h"
#include "codec/registry.h"
#include "format/common/file_name.h"
#include "format/common/rules.h"
#include "format/signature_check.h"

#include <ctype.h>
#include <xxhash.h>

static struct sm_bytes get_uncompressed_name(const struct sm_file *file)
{
    struct sm_bytes name = sm_bytes_of(basename(file->source.path));

    name.size -= sm_measure_codec_extension(name);
    return name;
}

/* Sets the extension of the uncompressed name, followed by the codec's if `keep_codec`. */
static void set_extension(struct sm_file *file, bool keep_codec)
{
    struct sm_bytes name = get_uncompressed_name(file);
    struct sm_bytes extension = sm_split_name(name).extension;
    if (!keep_codec && sm_match_extension(extension, SM_PACKED_TAR_EXTENSIONS))
        extension = sm_bytes_of(".tar");

    const char *start = extension.size ? extension.data : name.data + name.size;
    size_t size = keep_codec ? strlen(start) : extension.size;

    /* It ends up in paths that users pass to shells. */
    for (size_t i = 0; i < size; i++)
        if (!isascii(start[i]) || !(isalnum(start[i]) || strchr("._-+", start[i])))
            return;
    if (size > 1 && size < sizeof file->extension)
        memcpy(file->extension, start, size);
}

/* Probes probe->head, a prefix of at most `size` bytes. Returns 1 if the result is conclusive, 0 if
 * a longer prefix is needed, or -1. */
static int probe_once(const struct sm_file *file, struct sm_probe *probe, size_t size,
                      struct sm_error *err)
{
    uint64_t limit = sm_formats_get_options(file->formats)->max_record_size;
    enum sm_verdict status = sm_formats_probe(file->formats, probe);

    if (sm_check_signature(file->formats, probe) == SM_FAILED || status == SM_FAILED)
        return sm_file_fail(file, probe->error.code, probe->error.at, probe->error.text, err);
    if (status != SM_DONE && (size >= limit || probe->head.last))
        return sm_fail_in(
            err, E2BIG, file->source.path,
            "the header does not end within %" PRIu64 " bytes (--max-record-size)%s%s", limit,
            probe->format->hint ? "; " : "", probe->format->hint ? probe->format->hint : "");
    return status == SM_DONE;
}

/* Probes with doubling prefixes of the file until format detection is conclusive. */
static int probe_head(struct sm_file *file, const struct sm_head_tail *ends,
                      struct sm_decompressor *head, struct sm_probe *probe, struct sm_error *err)
{
    const struct sm_codec *codec = file->stream.codec;

    probe->tail = (struct sm_bytes){ends->tail, codec ? 0 : ends->tail_size};
    probe->head = (struct sm_window){ends->head, ends->head_size,
                                     ends->head_size == file->source.identity.size, 0};
    for (size_t size = SM_PROBE_SIZE;; size *= 2) {
        if (codec || size > SM_HEAD_SIZE) {
            if (sm_head_extend(head, &file->source, codec, size, err) < 0)
                return -1;
            probe->head = (struct sm_window){head->decoded.data, MIN(head->decoded.size, size),
                                             head->decoded.size <= size, 0};
        }
        int result = probe_once(file, probe, size, err);
        if (result)
            return MIN(result, 0);
    }
}

/* Detects the format from the name alone. */
static struct sm_probe probe_name(const struct sm_file *file)
{
    struct sm_probe probe = {.name = get_uncompressed_name(file), .head = {"", 0, true, 0}};

    (void)sm_formats_probe(file->formats, &probe);
    return probe;
}

/* Stores `err` in `file` for reads to report, so that one corrupt file does not prevent mounting
 * the others. */
static int defer_error(struct sm_file *file, struct sm_error *err)
{
    file->error = sm_error_copy(err);
    if (!file->error)
        return sm_fail_memory(err);
    file->format = probe_name(file).format;
    file->layout.whole = file->has_body = true;
    set_extension(file, false);
    return 0;
}

static void accumulate_coverage(const struct sm_file *file, struct sm_bytes value,
                                uint64_t *coverage)
{
    file->layout.track_overlap(value, coverage);
}

static void hash_read_name(const struct sm_file *file, struct sm_bytes value, uint64_t *digest)
{
    struct sm_bytes name = {"", 0};

    file->format->key(value, &name);
    *digest = XXH3_64bits_withSeed(name.data, name.size, *digest);
}

/* Derives the traits of `file` from its format and layout. */
static void set_traits(struct sm_file *file)
{
    const struct sm_format_options *options = sm_formats_get_options(file->formats);

    file->traits = sm_compute_traits(file->format, &file->layout, options);
    /* So that a few long reads of equal length split evenly. */
    file->splits_by_first_byte =
        file->format->has_mates && sm_get_rules(options).assigns_reads_by_start;
    file->accumulate = file->layout.track_overlap ? accumulate_coverage : nullptr;
    if (file->format->has_mates && options->paired)
        file->accumulate = hash_read_name;
}

static int apply_probe(struct sm_file *file, const struct sm_open_context *context,
                       const struct sm_probe *probe, struct sm_error *err)
{
    /* A container that stays whole is served as it is, header and all. */
    bool is_bare = probe->layout.whole && (probe->layout.has_trailer || probe->format->opaque);
    size_t body_start = is_bare ? 0 : MAX(probe->layout.header_size, probe->layout.bom_size);
    bool as_stored = probe->layout.whole && probe->layout.binary && !file->source.is_deflated;

    if (body_start > probe->head.size)
        return sm_file_fail(file, EBADMSG, 0, "the format's header is longer than the file", err);
    file->format = probe->format;
    file->layout = probe->layout;
    if (is_bare)
        file->layout.header_size = file->layout.bom_size = file->layout.title_size =
            file->layout.columns_size = 0;
    set_traits(file);
    file->is_empty = probe->head.size == 0 && !(as_stored && file->source.identity.size);
    file->has_body =
        !file->is_empty && (!probe->head.last || probe->head.size > body_start || as_stored);
    set_extension(file, as_stored);
    if (as_stored && file->stream.codec) {
        if (probe_name(file).layout.binary)
            sm_stream_free(&file->stream);
        else
            file->suspect = file->stream;
        file->stream = (struct sm_stream){.source = &file->source};
    }
    file->preamble = (struct sm_bytes){probe->head.data, body_start};
    int result = sm_string_pool_intern(context->pool, &file->preamble, err);
    file->keyed = (struct sm_key_source_file){file->source.path, file->format,
                                              sm_formats_get_options(file->formats), &file->layout,
                                              file->preamble};
    return result;
}

static int read_stored(void *source, void *buf, size_t size, uint64_t offset, struct sm_error *err)
{
    return sm_source_read(source, buf, size, offset, err);
}

/* A stream has one codec, so a deflated member cannot have its own. */
static int check_one_codec(struct sm_file *file, struct sm_decompressor *head, struct sm_error *err)
{
    struct sm_source *source = &file->source;
    const struct sm_codec *inner = nullptr;

    if (!source->is_deflated)
        return 0;
    if (sm_head_extend(head, source, file->stream.codec, SM_TAIL_SIZE, err) < 0 ||
        sm_codec_choose(
            source->path,
            (struct sm_bytes){head->decoded.data, MIN(head->decoded.size, SM_TAIL_SIZE)}, false,
            &inner, err) < 0)
        return -1;
    if (inner)
        return sm_fail_in(err, SM_UNSUPPORTED, source->path,
                          "the member is compressed twice, by %s and then by the zip; unpack it "
                          "first, with unzip, or store it with zip -0",
                          inner->name);
    return 0;
}

static int probe_file(struct sm_file *file, const struct sm_open_context *context,
                      const struct sm_saved_format *saved, const struct sm_head_tail *ends,
                      struct sm_error *err)
{
    struct sm_probe probe = {.name = get_uncompressed_name(file),
                             .pinned_format = saved->format,
                             .pinned_layout = saved->layout,
                             .file = file->stream.codec ? nullptr : &file->stored,
                             .row_groups = &file->row_groups};
    [[gnu::cleanup(sm_decompressor_free)]] struct sm_decompressor head = {};

    file->stored = (struct sm_stored){file->source.identity.size, read_stored, &file->source};

    if (check_one_codec(file, &head, err) < 0 || probe_head(file, ends, &head, &probe, err) < 0) {
        bool may_defer = !probe.error.code || context->defers_header_errors;

        return err->code == EBADMSG && may_defer ? defer_error(file, err) : -1;
    }
    file->head_stored_size = head.input.offset + head.input.size;
    return apply_probe(file, context, &probe, err);
}

static int detect_codec_and_format(struct sm_file *file, const struct sm_open_context *context,
                                   const struct sm_saved_format *saved,
                                   const struct sm_head_tail *ends, struct sm_error *err)
{
    const struct sm_format_options *options = sm_formats_get_options(context->formats);
    bool hadoop = sm_get_rules(options).uses_hadoop_codecs;
    const struct sm_codec *codec = file->source.is_deflated ? &sm_codec_zip_deflate : saved->codec;

    if ((!codec &&
         sm_codec_choose(file->source.path, (struct sm_bytes){ends->head, ends->tail_size}, hadoop,
                         &codec, err) < 0) ||
        (sm_get_rules(options).inspects_codec &&
         sm_codec_inspect_source(&file->source, &codec, err) < 0))
        return err->code == EBADMSG ? defer_error(file, err) : -1;
    file->splits_at_units = hadoop && codec && codec->hadoop_splits;
    if (sm_stream_init(&file->stream, &file->source, codec, context->io->decoders, err) < 0)
        return -1;
    return probe_file(file, context, saved, ends, err);
}

/* Returns the offset after the last certainly complete record of the uncompressed `file`, or -1.
 * Reads only the file's tail, unless it needs a sequential scan. */
static int64_t find_complete_records_end(struct sm_file *file, struct sm_error *err)
{
    uint64_t size = file->source.identity.size;
    uint64_t body = file->preamble.size;
    SM_CLEANUP(sm_scanner_free) struct sm_scanner scanner = {.is_unfinished = true};
    int result = 0;

    for (uint64_t tail_size = sm_file_needs_sequential_scan(file) ? size : 4 * SM_KIB; result == 0;
         tail_size *= 8) {
        uint64_t start = size - MIN(tail_size, size - body);

        sm_scanner_start_at(&scanner, file, (struct sm_boundary){{0, start}, .offset = start});
        result = start == body ? 1 : sm_scanner_sync(&scanner, UINT64_MAX, err);
    }
    if (result > 0)
        result = sm_scanner_count(&scanner, SM_SCAN_TO_END, UINT64_MAX, err);
    return result < 0 ? -1 : (int64_t)scanner.now.offset;
}

/* Ends the snapshot of a file that is being written after its last whole record. */
static int drop_partial_record(struct sm_file *file, const struct sm_open_context *context,
                               struct sm_error *err)
{
    uint64_t size = file->source.identity.size;
    struct sm_head_tail ends;

    int64_t end = find_complete_records_end(file, err);
    if (end < 0 || (uint64_t)end == size)
        return end < 0 ? -1 : 0;
    sm_notice(
        &file->io->runtime,
        "%s: still being written, so it is read up to its last whole record, at byte %" PRId64,
        SM_ESCAPED(file->source.path), end);
    if (sm_source_shorten(&file->source, (uint64_t)end, &ends, err) < 0)
        return -1;
    return probe_file(file, context, &(struct sm_saved_format){.format = file->format}, &ends, err);
}

/* Handles a file that may still be being written. If `probe_result` is an error and the file has
 * a writer, being unfinished is reported as the likely cause. */
static int handle_active_writer(struct sm_file *file, const struct sm_open_context *context,
                                int probe_result, struct sm_error *err)
{
    struct sm_source *source = &file->source;

    bool is_plain = !file->error && !file->stream.codec && !file->layout.whole;
    bool can_shorten = is_plain && !file->layout.has_trailer;

    if (probe_result < 0)
        return source->writing < SM_WRITING_CONFIRMED || context->growing
                   ? -1
                   : sm_source_fail_unfinished(source, is_plain, err);
    bool is_line_based = is_plain && file->traits.is_lines;
    bool may_grow = context->growing || (is_plain && file->format->is_log &&
                                         source->writing != SM_WRITING_DOWNLOAD_NAME);
    enum sm_write_activity min_activity = SM_WRITING_CONFIRMED;

    if (is_line_based && source->ends_in_mid_line)
        min_activity = context->growing ? SM_WRITING_RECENT : SM_WRITING_BUFFERED;
    if (source->writing >= min_activity && !(may_grow && can_shorten))
        return sm_source_fail_unfinished(source, can_shorten, err);
    if (source->writing >= min_activity && drop_partial_record(file, context, err) < 0)
        return -1;
    return sm_source_decide_growth(source, may_grow, is_line_based, err);
}

static int attach_context(struct sm_file *file, const struct sm_open_context *context,
                          struct sm_error *err)
{
    struct sm_bytes stem = sm_split_name(get_uncompressed_name(file)).stem;

    if (sm_string_pool_intern(context->pool, &stem, err) < 0)
        return -1;
    file->name = stem.data;
    file->io = context->io;
    file->formats = context->formats;
    file->parsing_digest = context->parsing_digest;
    file->stream.source = &file->source;
    return 0;
}

int sm_file_probe_prefix(struct sm_file *file, const struct sm_open_context *context,
                         struct sm_window prefix, bool has_tail, struct sm_error *err)
{
    size_t tail_size = has_tail && prefix.last ? MIN(prefix.size, SM_TAIL_SIZE) : 0;
    struct sm_probe probe = {.name = get_uncompressed_name(file),
                             .head = prefix,
                             .tail = {prefix.data + prefix.size - tail_size, tail_size}};
    int result =
        attach_context(file, context, err) < 0 ? -1 : probe_once(file, &probe, prefix.size, err);

    if (result <= 0)
        return result;
    return apply_probe(file, context, &probe, err) < 0 ? -1 : 1;
}

int sm_file_open(struct sm_file *file, const struct sm_open_context *context,
                 const struct sm_saved_format *saved, struct sm_error *err)
{
    const struct sm_saved_format none = {};
    struct sm_head_tail ends;

    if (attach_context(file, context, err) < 0 ||
        sm_source_open(&file->source, &context->io->descriptors, saved, &ends, err) < 0)
        return -1;
    int result = detect_codec_and_format(file, context, saved ? saved : &none, &ends, err);

    return handle_active_writer(file, context, result, err);
}

int sm_file_probe_again(struct sm_file *file, const struct sm_open_context *context,
                        const struct sm_layout *layout, struct sm_error *err)
{
    struct sm_head_tail ends;

    if (sm_source_read_head_tail(&file->source, &ends, err) < 0)
        return -1;
    return probe_file(file, context,
                      &(struct sm_saved_format){.format = file->format, .layout = layout}, &ends,
                      err);
}

void sm_file_free(struct sm_file *file)
{
    sm_record_index_free(file->boundaries);
    sm_gene_regions_free(file->gene_regions);
    sm_stream_free(&file->stream);
    sm_stream_free(&file->suspect);
    sm_source_free(&file->source);
    free(file->row_groups.items);
    free(file->error);
    free(file->mismatch);
    free(file);
}
