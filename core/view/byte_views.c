/* Builds the `data` and `body` views. One traversal of a split either lists its extents, for
 * random access, or streams them. */
#include "view/byte_views.h"

#include "boundary/trailer.h"
#include "format/prefixed/sort_order.h"

static int add_literal(void *context, struct sm_bytes bytes, struct sm_error *err)
{
    struct sm_view_builder *builder = context;

    if (!bytes.size)
        return 0;
    builder->has_bytes = true;
    if (builder->output)
        return sm_sink_writer_add(builder->output, bytes, err);
    return sm_view_add_extent(builder->view, (struct sm_view_extent){.literal = bytes.data},
                              bytes.size, err);
}

/* `range` belongs to the cursor's piece, or to a trailer. */
static int add_range(struct sm_view_builder *builder, struct sm_file *file, struct sm_range range,
                     struct sm_error *err)
{
    struct sm_view_extent extent = {.file = file, .from = range.from};

    /* A compressed file has a range even if it decodes to nothing. */
    builder->has_bytes |= !extent.file->is_empty;
    if (builder->output)
        return sm_sink_writer_add_range(builder->output, file, range,
                                        builder->cursor.piece.file ? &builder->cursor : nullptr,
                                        err);
    for (size_t unit_count = 0;;) {
        int64_t size =
            sm_stream_measure_rest_of_unit(&extent.file->stream, &extent.from, range.to, err);
        if (size <= 0)
            return (int)size;
        if (sm_view_add_extent(builder->view, extent, (uint64_t)size, err) < 0)
            return -1;
        extent.from.offset += (uint64_t)size;
        /* Only decoding tells the size of a unit that is not in the index. */
        if (extent.from.unit_bit < range.to.unit_bit && ++unit_count > 1 &&
            builder->cursor.piece.file && !sm_stream_is_complete(&extent.file->stream))
            sm_split_cursor_read_ahead(&builder->cursor, extent.from);
    }
}

/* Whether the view's records may be out of the order of the file that gives the header. --key,
 * --weights and --by turns take a subsequence, which keeps the order of a single file. */
static bool may_lose_order(const struct sm_view_builder *builder)
{
    const struct sm_split_cursor *cursor = &builder->cursor;
    const struct sm_plan *plan = cursor->plan;
    size_t file_count = 0;

    if (sm_is_reordering(&plan->settings))
        return plan->settings.shuffle || sm_dataset_has_several_nonempty(plan->dataset);
    if (builder->view->split_ref.is_one_piece)
        return false;
    for (size_t i = 0; i < cursor->split.piece_count && file_count < 2; i++) {
        struct sm_piece piece = sm_split_get_piece(&cursor->split, i);

        file_count += piece.file->has_body && piece.length;
    }
    return file_count > 1;
}

static int add_header(struct sm_view_builder *builder, const struct sm_file *file,
                      struct sm_error *err)
{
    const struct sm_plan *plan = builder->cursor.plan;
    struct sm_buffer *header = &builder->view->header;
    struct sm_bytes source =
        builder->view->merged_header.size ? builder->view->merged_header : file->preamble;
    bool mixes_splits = builder->spans_splits && (sm_is_reordering(&plan->settings) ||
                                                  sm_dataset_has_several_nonempty(plan->dataset));

    if (!file->layout.has_sam_header || !(mixes_splits || may_lose_order(builder)))
        return add_literal(builder, source, err);
    sm_buffer_free(header);
    sm_write_unsorted_header(source, !plan->settings.shuffle || !plan->settings.group_by, header);
    if (sm_buffer_check(header, err) < 0)
        return -1;
    return add_literal(builder, sm_buffer_get_bytes(header), err);
}

/* Adds the header, unless one was added before; or a BOM, if nothing precedes it. */
static int add_preamble(struct sm_view_builder *builder, struct sm_error *err)
{
    const struct sm_piece *piece = &builder->cursor.piece;
    const struct sm_file *file = piece->file;
    bool is_data = builder->view->kind == SM_VIEW_DATA;

    if (file->is_empty)
        return 0;
    if (!file->layout.header_size) {
        bool is_first = is_data ? !builder->has_bytes : file->is_first;
        return is_first && sm_piece_opens_file(piece) ? add_literal(builder, file->preamble, err)
                                                      : 0;
    }
    if (!is_data || builder->has_header)
        return 0;
    builder->has_header = true;
    if (add_header(builder, file, err) < 0)
        return -1;
    if (file->has_body || !file->layout.columns_size || builder->view->split_ref.is_one_piece)
        return 0;
    return add_literal(builder, sm_file_get_missing_terminator(file, file->preamble), err);
}

/* Leaves scanner.now.position, which is updated only on request, at the start of the block. */
static int64_t next_block(void *context, struct sm_error *err)
{
    struct sm_scanner *scanner = context;
    int result = sm_scanner_update_position(scanner, err) < 0
                     ? -1
                     : sm_scanner_next(scanner, UINT64_MAX, err);

    return result > 0 ? (int64_t)scanner->record_block_size : result;
}

static int copy_block(void *context, size_t size, struct sm_writer writer, struct sm_error *err)
{
    struct sm_scanner *scanner = context;
    struct sm_range range = {scanner->now.position, scanner->now.position, false};

    if (sm_stream_advance(&scanner->file->stream, &range.to, size, err) < 0)
        return -1;
    return add_range(writer.context, scanner->file, range, err);
}

static int add_enveloped_range(struct sm_view_builder *builder, struct sm_error *err)
{
    struct sm_file *file = builder->cursor.piece.file;
    struct sm_range range = builder->cursor.range;
    struct sm_join_fixup fixup;

    /* Only a sequentially scanned file has cheap decoded offsets, and no other needs them. */
    bool is_scanned = sm_file_has_trailer(file);
    int64_t from = is_scanned ? sm_stream_tell(&file->stream, range.from, err) : 0;
    int64_t to = is_scanned && from >= 0 ? sm_stream_tell(&file->stream, range.to, err) : 1;
    if (from < 0 || to < 0 || from == to)
        return from < 0 || to < 0 ? -1 : 0;
    if (sm_envelope_add(&builder->envelope, sm_file_get_excerpt(file), (uint64_t)from, (uint64_t)to,
                        &fixup, err) < 0 ||
        add_literal(builder, fixup.before, err) < 0 ||
        sm_stream_advance(&file->stream, &range.from, fixup.dropped, err) < 0)
        return -1;
    if (!fixup.marker.size)
        return add_range(builder, file, range, err);

    struct sm_scanner *scanner = &builder->cursor.scanner;
    sm_scanner_start(scanner, file, (struct sm_boundary){.position = range.from}, range.to, false);
    scanner->context.parser.counting = true;
    return sm_copy_with_marker((struct sm_block_source){next_block, copy_block, scanner},
                               fixup.marker, (struct sm_writer){add_literal, builder}, err);
}

static int add_bare_range(struct sm_view_builder *builder, struct sm_error *err)
{
    const struct sm_split_cursor *cursor = &builder->cursor;
    struct sm_bytes terminator;

    /* A piece that stands alone does not depend on whether another file follows its own. */
    if (builder->view->split_ref.is_one_piece)
        return add_range(builder, cursor->piece.file, cursor->range, err);
    if (sm_range_get_missing_terminator(cursor->piece.file, cursor->range, &terminator, err) < 0 ||
        add_range(builder, cursor->piece.file, cursor->range, err) < 0)
        return -1;
    return add_literal(builder, terminator, err);
}

/* Adds the header source's own trailer where that is valid, so that an unsplit file is served
 * unchanged. Otherwise generates one. */
int sm_byte_view_finish(struct sm_view_builder *builder, struct sm_error *err)
{
    struct sm_file *header_source = builder->header_source;
    struct sm_buffer *generated = &builder->view->text;
    struct sm_range trailer;

    if (!header_source || builder->view->kind != SM_VIEW_DATA)
        return 0;
    if (sm_file_has_trailer(header_source) &&
        (header_source->layout.repeats_trailer ||
         (builder->ends_header_source &&
          sm_envelope_has_all_row_groups(&builder->envelope, sm_file_get_excerpt(header_source)))))
        return sm_file_find_trailer(header_source, &trailer, err) < 0
                   ? -1
                   : add_range(builder, header_source, trailer, err);
    if (sm_envelope_close(&builder->envelope, header_source->format,
                          sm_formats_get_options(header_source->formats),
                          header_source->source.path, generated, err) < 0)
        return -1;
    return add_literal(builder, sm_buffer_get_bytes(generated), err);
}

static int add_piece(struct sm_view_builder *builder, struct sm_error *err)
{
    struct sm_split_cursor *cursor = &builder->cursor;
    struct sm_file *file = cursor->piece.file;
    bool has_envelope = file->traits.has_envelope && !file->is_empty;
    int more = 0;

    if (has_envelope && !builder->header_source) {
        builder->header_source = file;
        if (sm_envelope_open(&builder->envelope, sm_file_get_excerpt(file), err) < 0)
            return -1;
    }
    /* An empty piece after the header source's last record does not displace its trailer. */
    if (has_envelope && (cursor->piece.length || !builder->ends_header_source))
        builder->ends_header_source =
            file == builder->header_source && sm_piece_closes_file(&cursor->piece);
    /* In `body`, files of several kinds may meet. */
    has_envelope = has_envelope && file->format == builder->header_source->format;
    if (add_preamble(builder, err) < 0)
        return -1;
    while ((more = sm_split_cursor_next_range(cursor, err)) > 0)
        if ((has_envelope ? add_enveloped_range : add_bare_range)(builder, err) < 0)
            return -1;
    return more < 0 || !builder->output ? more
                                        : sm_sink_writer_end_piece(builder->output, cursor, err);
}

int sm_byte_view_add_split(struct sm_view_builder *builder, struct sm_error *err)
{
    int result = 0;

    sm_split_cursor_init(&builder->cursor, builder->view->split_ref, 0);
    builder->cursor.ranges.is_read_once = builder->output;
    while (result == 0 && sm_split_cursor_next_piece(&builder->cursor, builder->output, true))
        result = add_piece(builder, err);
    sm_split_cursor_free(&builder->cursor);
    builder->cursor.piece.file = nullptr;
    return result;
}
