#include "gather/container_merge.h"

#include "base/string_pool.h"
#include "base/temp_file.h"
#include "base/writer.h"
#include "format/common/block_iterator.h"
#include "format/envelope.h"
#include "gather/header_compare.h"
#include "gather/order_check.h"
#include "gather/spool.h"

/* One output. Once its records are written, only its trailer can still be read. */
struct part {
    struct sm_container_merge *merge;
    struct part *previous;
    struct sm_layout layout;
    sm_row_groups row_groups;
    struct sm_stored stored;
    const char *header;  /* in the pool */
    const char *content; /* these two are set only while it is being added */
    const char *name;
    uint64_t body_end;
    uint64_t first_block_offset; /* of those that have records, or 0 */
    uint64_t last_block_offset;
    uint64_t trailer_offset; /* of its trailer among the others */
};

struct sm_container_merge {
    const struct sm_input_profile *profile;
    const struct sm_format *format;
    struct sm_writer writer;
    bool is_like_input;
    struct sm_envelope envelope;
    struct part *last_part;   /* the list of all, to which `envelope` refers */
    const struct part *first; /* that is not hollow */
    size_t part_count;        /* of those that are not hollow */
    char *first_name;
    struct sm_string_pool pool;
    struct sm_spool trailers;
    uint64_t last_trailer_offset;
    struct sm_header_union *header_union; /* for alignments */
    struct sm_buffer merged_header;
    struct sm_order_check order;
};

struct sm_container_merge *sm_container_merge_new(const struct sm_input_profile *profile,
                                                  const struct sm_output_class *class,
                                                  struct sm_header_union *header_union,
                                                  struct sm_writer writer, struct sm_error *err)
{
    struct sm_container_merge *merge = sm_new(1, sizeof *merge, err);

    if (merge)
        *merge = (struct sm_container_merge){profile,
                                             class->format,
                                             writer,
                                             class->is_like_input,
                                             .pool = SM_STRING_POOL_INIT,
                                             .header_union = header_union};
    return merge;
}

void sm_container_merge_free(struct sm_container_merge *merge)
{
    if (!merge)
        return;
    for (struct part *part = merge->last_part, *previous; part; part = previous) {
        previous = part->previous;
        free(part->row_groups.items);
        free(part);
    }
    sm_spool_clear(&merge->trailers);
    free(merge->first_name);
    sm_buffer_free(&merge->merged_header);
    sm_envelope_free(&merge->envelope);
    sm_string_pool_free(&merge->pool);
    free(merge);
}

static int read_part(void *context, void *buf, size_t size, uint64_t offset, struct sm_error *err)
{
    const struct part *part = context;

    if (part->content) {
        memcpy(buf, part->content + offset, size);
        return 0;
    }
    if (offset < part->body_end)
        return sm_fail(err, EBADMSG, "only the trailer of an output is kept");
    if (sm_read_at(part->merge->trailers.fd, buf, size,
                   part->trailer_offset + offset - part->body_end) != (ssize_t)size)
        return sm_fail_errno(err, sm_get_temporary_directory(), "read an output's trailer");
    return 0;
}

static struct sm_window get_window(const struct part *part, uint64_t from)
{
    return (struct sm_window){part->content + from, part->stored.size - from, true, from};
}

static struct sm_excerpt get_excerpt(const struct part *part)
{
    return (struct sm_excerpt){
        &part->stored,          &part->layout,          {part->header, part->layout.header_size},
        part->row_groups.items, part->row_groups.count, 0};
}

static struct sm_header get_header(const struct part *part)
{
    return sm_make_header(part->merge->format, &part->layout, get_excerpt(part).header);
}

/* Moves `body_end` over the next record block, or over as many as the format can skip. */
static enum sm_verdict skip_record_blocks(struct part *part, struct sm_parser_context *context)
{
    const struct sm_format *format = context->format;

    if (format->skip)
        part->body_end +=
            format->skip(&context->parser, get_window(part, part->body_end), UINT64_MAX);
    struct sm_block_iterator blocks = {context, .window = get_window(part, part->body_end)};
    if (sm_parse_next_block(&blocks) ? context->parser.unread > blocks.window.size - blocks.size
                                     : !blocks.window.size && part->layout.has_trailer)
        return context->parser.reject(&context->parser, EBADMSG, 0, "it is truncated");
    if (blocks.size && context->parser.count) {
        part->last_block_offset = part->body_end;
        if (!part->first_block_offset)
            part->first_block_offset = part->body_end;
    }
    part->body_end += blocks.size ? blocks.size + context->parser.unread : 0;
    return blocks.status;
}

static void start_scan(struct part *part, struct sm_parser_context *context)
{
    sm_parser_context_init(context, part->merge->format,
                           sm_formats_get_options(part->merge->profile->formats), &part->layout);
    context->parser.counting = true;
}

static int fail_invalid(const struct part *part, uint64_t offset,
                        const struct sm_parse_error *error, struct sm_error *err)
{
    (void)sm_fail_in(err, error->code, part->name, "not one %s file: at byte %" PRIu64 ": %s",
                     part->merge->format->name, offset + error->at, error->text);
    return error->code == ENOMEM ? -1 : 0;
}

/* Finds the part's header and the end of its body. Returns as sm_container_merge_add does. */
static int scan_part(struct part *part, struct sm_error *err)
{
    const struct sm_container_merge *merge = part->merge;
    struct sm_probe probe = {.head = get_window(part, 0),
                             .format = merge->format,
                             .file = &part->stored,
                             .row_groups = &part->row_groups};
    const struct sm_header *known_header =
        sm_profile_find_header(merge->profile, sm_window_bytes(probe.head));
    struct sm_header first = merge->first ? get_header(merge->first) : (struct sm_header){};
    enum sm_verdict verdict = SM_DONE;
    SM_CLEANUP(sm_parser_context_free) struct sm_parser_context context = {};

    if (!known_header && merge->first && sm_starts_with(sm_window_bytes(probe.head), first.text))
        known_header = &first;
    if (sm_read_output_header(merge->profile, known_header, merge->is_like_input, &probe) !=
        SM_DONE)
        return fail_invalid(part, 0, &probe.error, err);
    part->layout = probe.layout;
    if (part->layout.is_hollow)
        return 1;
    if (!sm_layout_has_envelope(&part->layout)) {
        (void)sm_fail_in(err, EBADMSG, part->name, "it cannot be taken apart, as %s",
                         part->layout.whole ? part->layout.whole_reason : "it has no envelope");
        return 0;
    }
    start_scan(part, &context);
    context.parser.brief = true;
    part->body_end = part->layout.header_size;
    if (part->row_groups.count)
        part->body_end = part->row_groups.items[part->row_groups.count - 1].end;
    while (verdict == SM_DONE && !merge->format->has_contents)
        verdict = skip_record_blocks(part, &context);
    return verdict == SM_FAILED ? fail_invalid(part, part->body_end, &context.error, err) : 1;
}

static int check_compatible(const struct part *part, struct sm_error *err)
{
    const struct sm_container_merge *merge = part->merge;
    const struct part *first = merge->first;
    struct sm_named_header headers[] = {{merge->first_name, get_header(first)},
                                        {part->name, get_header(part)}};

    if (sm_check_schemas_match(
            merge->format, sm_formats_get_options(merge->profile->formats), headers,
            (struct sm_excerpt[]){get_excerpt(first), get_excerpt(part)}, err) < 0 ||
        sm_check_headers_match(&headers[0], &headers[1], err) < 0)
        return -1;
    if (!first->layout.repeats_trailer)
        return 0;
    size_t size = first->stored.size - first->body_end;
    struct sm_window own = get_window(part, part->body_end);
    SM_AUTO_FREE char *trailer = sm_new(size + 1, 1, err);
    if (!trailer || read_part((void *)first, trailer, size, first->body_end, err) < 0)
        return -1;
    return sm_check_trailers_match(headers, (struct sm_bytes){trailer, size}, sm_window_bytes(own),
                                   err);
}

/* Adds the header of `part` to the union, or checks it against the first. */
static int add_header(const struct part *part, struct sm_error *err)
{
    const struct sm_container_merge *merge = part->merge;

    if (sm_has_alignments(merge->format))
        return sm_header_union_add_output(merge->header_union, merge->profile, part->name,
                                          get_excerpt(part).header, err);
    return merge->first ? check_compatible(part, err) : 0;
}

static int write_header(const struct part *part, struct sm_error *err)
{
    struct sm_container_merge *merge = part->merge;
    struct sm_bytes header = get_excerpt(part).header;

    if (sm_has_alignments(merge->format)) {
        if (sm_header_union_write(merge->header_union, &merge->merged_header, err) < 0)
            return -1;
        header = sm_buffer_get_bytes(&merge->merged_header);
        merge->order = sm_make_output_order_check(merge->profile, merge->format, header);
    }
    merge->first = part;
    if (!(merge->first_name = sm_copy_string(part->name, err)) ||
        sm_envelope_open(&merge->envelope, get_excerpt(part), err) < 0)
        return -1;
    return sm_write(merge->writer, header, err);
}

static int check_order(const struct part *part, struct sm_error *err)
{
    struct sm_order_check *order = &part->merge->order;

    if (!part->first_block_offset)
        return 0;
    if (sm_order_check_join(order, sm_window_bytes(get_window(part, part->first_block_offset)),
                            part->name, err) < 0)
        return -1;
    sm_order_track_records(order, sm_window_bytes(get_window(part, part->last_block_offset)));
    return 0;
}

static int64_t next_block(void *context, struct sm_error *)
{
    struct sm_block_iterator *blocks = context;

    return sm_parse_next_block(blocks) ? (int64_t)blocks->size : 0;
}

static int copy_block(void *context, size_t size, struct sm_writer writer, struct sm_error *err)
{
    const struct sm_block_iterator *blocks = context;

    return sm_write(writer, sm_slice(blocks->window, 0, size), err);
}

static int write_body(struct part *part, struct sm_error *err)
{
    struct sm_container_merge *merge = part->merge;
    uint64_t from = part->layout.header_size;
    struct sm_join_fixup fixup;

    if (from == part->body_end)
        return 0;
    if (sm_envelope_add(&merge->envelope, get_excerpt(part), from, part->body_end, &fixup, err) <
            0 ||
        sm_write(merge->writer, fixup.before, err) < 0)
        return -1;
    if (!fixup.marker.size)
        return sm_write(merge->writer, sm_slice(get_window(part, 0), from, part->body_end), err);

    SM_CLEANUP(sm_parser_context_free) struct sm_parser_context context;
    struct sm_block_iterator blocks = {&context, .window = get_window(part, from)};

    start_scan(part, &context);
    return sm_copy_with_marker((struct sm_block_source){next_block, copy_block, &blocks},
                               fixup.marker, merge->writer, err);
}

static int save_trailer(struct part *part, struct sm_error *err)
{
    struct sm_container_merge *merge = part->merge;

    part->trailer_offset = merge->last_trailer_offset = merge->trailers.size;
    return sm_spool_append(&merge->trailers, sm_window_bytes(get_window(part, part->body_end)),
                           err);
}

static int append_part(struct part *part, struct sm_error *err)
{
    struct sm_container_merge *merge = part->merge;
    struct sm_bytes header = {part->content, part->layout.header_size};

    /* A first part that is hollow is printed if no other kind of output comes. */
    if (part->layout.is_hollow)
        return merge->first || merge->trailers.size ? 0 : save_trailer(part, err);
    if (sm_string_pool_intern(&merge->pool, &header, err) < 0)
        return -1;
    part->header = header.data;

    bool is_first = !merge->part_count++;
    if (add_header(part, err) < 0 || (is_first && write_header(part, err) < 0) ||
        check_order(part, err) < 0 || write_body(part, err) < 0)
        return -1;
    /* An empty array is spaced unlike the end of a full one. */
    if (!is_first && part->body_end == header.size && !merge->format->has_contents)
        return 0;
    return save_trailer(part, err);
}

int sm_container_merge_add(struct sm_container_merge *merge, struct sm_bytes content,
                           const char *name, struct sm_error *err)
{
    struct part *part = sm_new(1, sizeof *part, err);

    if (!part)
        return -1;
    *part = (struct part){merge, merge->last_part, .stored = {content.size, read_part, part},
                          .content = content.data, .name = name};
    merge->last_part = part;

    int result = scan_part(part, err);
    if (result > 0 && append_part(part, err) < 0)
        result = -1;
    part->content = part->name = nullptr;
    return result;
}

/* A lone output stays as it was. Otherwise text ends as the last one did, to the byte. */
int sm_container_merge_finish(struct sm_container_merge *merge, struct sm_error *err)
{
    SM_AUTO_FREE struct sm_buffer closing = {};

    if (merge->part_count > 1 && merge->format->has_contents) {
        if (sm_envelope_close(&merge->envelope, merge->format,
                              sm_formats_get_options(merge->profile->formats), merge->first_name,
                              &closing, err) < 0)
            return -1;
        return sm_write(merge->writer, sm_buffer_get_bytes(&closing), err);
    }
    if (!merge->trailers.size)
        return 0;
    return sm_copy_file(merge->trailers.fd, sm_get_temporary_directory(),
                        merge->last_trailer_offset, merge->writer, err);
}
