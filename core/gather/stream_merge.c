#include "gather/stream_merge.h"

#include "format/common/string_util.h"
#include "format/read_header.h"
#include "gather/output_header.h"
#include "gather/table_row.h"

#define FASTA_DIRECTIVE "\n##FASTA"

/* A longer line is no row of column names, unless the input's header is as long. */
constexpr size_t MAX_NAMES_SIZE = SM_MIB;

void sm_stream_merge_free(struct sm_stream_merge *merge)
{
    sm_buffer_free(&merge->first_header_text);
    sm_buffer_free(&merge->doubtful_comment);
    sm_buffer_free(&merge->leading_line.text);
    sm_buffer_free(&merge->insertion);
}

#define FAIL_TO_MERGE(merge, remedy, err, ...)                                                     \
    sm_fail_to_merge((merge)->context.first_name, (merge)->context.name, remedy, err, __VA_ARGS__)

/* ---- Headers that a signature or the input identifies ---- */

bool sm_stream_merge_edits_first(const struct sm_stream_merge *merge)
{
    return merge->header_union->header_count || sm_has_input_lost_order(merge->context.profile);
}

static int add_to_union(struct sm_stream_merge *merge, const struct sm_header *header,
                        struct sm_error *err)
{
    return sm_header_union_add_output(merge->header_union, merge->context.profile,
                                      merge->context.name, header->text, err);
}

static int keep_first_header(struct sm_stream_merge *merge, const struct sm_header *header,
                             struct sm_error *err)
{
    struct sm_buffer *text = &merge->first_header_text;
    struct sm_header *kept = &merge->first_header;

    if (!sm_has_alignments(header->table))
        sm_buffer_add(text, header->text.data, header->text.size);
    else if (add_to_union(merge, header, err) < 0 ||
             sm_header_union_write(merge->header_union, text, err) < 0)
        return -1;
    if (sm_buffer_check(text, err) < 0)
        return -1;
    *kept = *header;
    kept->text = sm_buffer_get_bytes(text);
    if (text->data && !sm_bytes_equal(kept->text, header->text)) {
        kept->title_size = 0;
        kept->columns_size = header->columns_size ? text->size : 0;
        sm_buffer_add(&merge->insertion, text->data, text->size);
        merge->drop_size = header->text.size;
    }
    merge->allows_fasta_section =
        header->table && sm_get_builtin_hooks(header->table->name)->has_fasta_section;
    merge->order = sm_make_output_order_check(merge->context.profile, header->table, kept->text);
    return 0;
}

static int drop_header(struct sm_stream_merge *merge, const struct sm_header *header,
                       struct sm_error *err)
{
    const struct sm_header *first = &merge->first_header;
    struct sm_named_header headers[] = {{merge->context.first_name, *first},
                                        {merge->context.name, *header}};
    struct sm_layout layouts[] = {{.schema = first->schema}, {.schema = header->schema}};
    struct sm_excerpt files[] = {{.layout = &layouts[0], .header = first->text},
                                 {.layout = &layouts[1], .header = header->text}};

    if (!first->text.size)
        return FAIL_TO_MERGE(merge, SM_KEEP_SEPARATE, err,
                             "only the second has a header, which would come among the records");
    merge->drop_size = header->text.size;
    if (sm_has_alignments(first->table) && sm_has_alignments(header->table))
        return add_to_union(merge, header, err);
    if (header->table == first->table && merge->first_class.format == header->table &&
        header->has_frame)
        return sm_check_schemas_match(header->table,
                                      sm_formats_get_options(merge->context.profile->formats),
                                      headers, files, err);
    return sm_check_headers_match(&headers[0], &headers[1], err);
}

/* Counts the outputs in which the first one's doubtful comment follows `header`, the start of
 * `head`. The comment is kept, as it may be data. */
static int track_doubtful_comment(struct sm_stream_merge *merge, const struct sm_header *header,
                                  struct sm_bytes head, struct sm_error *err)
{
    if (!header->table || !sm_get_builtin_hooks(header->table->name)->has_comment_header ||
        sm_measure_possible_header(merge->context.profile, head) <= header->text.size)
        return 0;

    struct sm_bytes body = sm_bytes_from(head, header->text.size);
    struct sm_bytes comment = sm_trim(sm_take_until(&body, '\n'));
    if (merge->output_count == 1)
        sm_buffer_add(&merge->doubtful_comment, comment.data, comment.size);
    else if (!sm_bytes_equal(comment, sm_buffer_get_bytes(&merge->doubtful_comment)))
        return 0;
    merge->doubtful_comment_count++;
    return sm_buffer_check(&merge->doubtful_comment, err);
}

/* ---- Tables ---- */

/* A command may have quoted its rows anew, so each output is examined. */
static enum sm_verdict check_quoting(struct sm_stream_merge *merge, struct sm_window head,
                                     struct sm_error *err)
{
    const struct sm_input_profile *profile = merge->context.profile;
    const struct sm_format_options *options = sm_formats_get_options(profile->formats);
    struct sm_probe probe = {.name = sm_bytes_of(""), .head = head, .format = &sm_format_csv};

    if (!profile->has_mixed_quoting || profile->stated_hooks->is_plain_text ||
        !sm_profile_find_header(profile, sm_window_bytes(head)))
        return SM_DONE;
    enum sm_verdict verdict = sm_header_read(options, &probe);
    if (verdict != SM_DONE ||
        sm_csv_add_quoting_constraints(&merge->quoting_constraints, options, &probe.layout, head))
        return verdict == SM_MORE ? SM_MORE : SM_DONE;
    (void)sm_fail_to_merge("an earlier output", merge->context.name, SM_KEEP_SEPARATE, err,
                           SM_DIFFERENT_QUOTING);
    return SM_FAILED;
}

static bool may_have_names(const struct sm_stream_merge *merge, const struct sm_output_class *class,
                           struct sm_bytes head)
{
    const struct sm_input_profile *profile = merge->context.profile;

    if (profile->stated_format)
        return profile->stated_hooks->is_delimited;
    if (profile->are_outputs_splits && profile->is_format_known)
        return profile->hooks->is_delimited && profile->headers.count;
    return !class->is_binary && !merge->first_header.text.size &&
           (sm_profile_find_header(profile, head) || !memchr(head.data, 0, MIN(head.size, SM_KIB)));
}

/* UTF-16 is examined in a copy with one byte for each code unit, so that sizes convert exactly. */
static int add_leading_line(struct sm_stream_merge *merge, const struct sm_output_class *class,
                            struct sm_window head, struct sm_error *err)
{
    SM_AUTO_FREE struct sm_buffer narrow = {};

    if (class->encoding) {
        sm_narrow_utf16(sm_window_bytes(head), class->encoding, &narrow);
        /* Without `last`, no line is deferred, to be restored in the wrong encoding. */
        head = (struct sm_window){narrow.data, narrow.size, false, 0};
        merge->context.needs_text_mode = true;
    }
    if (sm_buffer_check(&narrow, err) < 0 ||
        (head.size && may_have_names(merge, class, sm_window_bytes(head)) &&
         sm_leading_line_add(&merge->leading_line, &merge->context, head, &merge->drop_size,
                             &merge->insertion, err) < 0))
        return -1;
    if (class->encoding && merge->drop_size)
        merge->drop_size = (merge->drop_size + 1) * sm_get_char_size(class->encoding);
    return 0;
}

/* ---- Terminators ---- */

/* LF, CRLF and CR, in each encoding. */
static const struct sm_bytes terminators[][3] = {
    [0] = {{"\n", 1}, {"\r\n", 2}, {"\r", 1}},
    [SM_UTF16_LE] = {{"\n\0", 2}, {"\r\0\n\0", 4}, {"\r\0", 2}},
    [SM_UTF16_BE] = {{"\0\n", 2}, {"\0\r\0\n", 4}, {"\0\r", 2}},
};

/* Returns the terminator of the lines in `head`, or an empty one if it has no line. */
static struct sm_bytes detect_terminator(struct sm_window head)
{
    unsigned encoding = sm_read_bom(head, &(size_t){});
    const struct sm_bytes *row = terminators[encoding];
    const char *newline = memmem(head.data, head.size, row[0].data, row[0].size);

    if (!encoding && memchr(head.data, 0, newline ? (size_t)(newline - head.data) : head.size))
        return (struct sm_bytes){"", 1};
    if (newline)
        return row[sm_ends_with(sm_slice(head, 0, (size_t)(newline - head.data)), row[2])];
    return memmem(head.data, head.size, row[2].data, row[2].size) ? row[2] : sm_bytes_of("");
}

static bool ends_in_record(const struct sm_stream_merge *merge)
{
    const struct sm_input_profile *profile = merge->context.profile;
    struct sm_bytes tail = {merge->tail.bytes, merge->tail.size};
    struct sm_bytes ending = merge->terminator;
    struct sm_bytes delimiter = profile->delimiter;

    if (ending.size && ending.size % 2 == 0 && memchr(ending.data, '\r', ending.size) &&
        memchr(ending.data, '\n', ending.size))
        ending = sm_bytes_from(ending, ending.size / 2);
    delimiter =
        sm_bytes_from(delimiter, delimiter.size - MIN(delimiter.size, sizeof merge->tail.bytes));
    /* NUL-terminated records may contain newlines, so the first terminator does not decide. */
    if (!merge->first_class.encoding && sm_ends_with(tail, (struct sm_bytes){"", 1}))
        return false;
    return tail.size && !(ending.size && sm_ends_with(tail, ending)) &&
           !sm_ends_with(tail, sm_bytes_of("\n")) &&
           !(delimiter.size && sm_ends_with(tail, delimiter)) &&
           !(profile->record_length && merge->tail.output_size % profile->record_length == 0);
}

static void append_to_tail(struct sm_stream_tail *tail, struct sm_bytes bytes)
{
    size_t added_size = MIN(bytes.size, sizeof tail->bytes);
    size_t kept_size = MIN(tail->size, sizeof tail->bytes - added_size);

    if (!added_size)
        return;
    memmove(tail->bytes, tail->bytes + tail->size - kept_size, kept_size);
    memcpy(tail->bytes + kept_size, bytes.data + bytes.size - added_size, added_size);
    tail->size = kept_size + added_size;
}

/* Returns 1 if the last output lacks a terminator, 0 if not, or -1. Updates `merge->terminator`,
 * which stays empty while the outputs show none. */
static int check_last_terminator(struct sm_stream_merge *merge, const struct sm_output_class *class,
                                 struct sm_window head, struct sm_error *err)
{
    const struct sm_input_profile *profile = merge->context.profile;

    if (profile->are_outputs_splits)
        return 0;
    if (class->is_binary || merge->first_class.is_binary) {
        if (profile->record_length && !class->format &&
            merge->tail.output_size % profile->record_length)
            return FAIL_TO_MERGE(merge, SM_KEEP_SEPARATE, err,
                                 "they are binary, and not made of records of --record-length");
        return 0;
    }
    if (!merge->terminator.size)
        merge->terminator = detect_terminator(head);
    if (!merge->terminator.size &&
        (merge->tail.has_lines || profile->stated_format || class->format))
        merge->terminator = terminators[class->encoding][0];
    if (merge->terminator.size && merge->tail.has_fused)
        return FAIL_TO_MERGE(merge,
                             "--gather text ends each output with a newline; "
                             "--gather csv also keeps a header once; --gather none adds nothing",
                             err,
                             "the second consists of lines, but outputs without a line terminator "
                             "were concatenated before it");
    return ends_in_record(merge);
}

/* ---- One output ---- */

static int plan_header_edit(struct sm_stream_merge *merge, const struct sm_output_class *class,
                            const struct sm_header *header, struct sm_window head,
                            struct sm_error *err)
{
    struct sm_bytes body = sm_slice(head, header->text.size, head.size);
    bool is_first = !merge->output_count++;

    if (is_first)
        merge->first_class = *class;
    if (class->format != merge->first_class.format &&
        ((class->is_binary && class->format) ||
         (merge->first_class.is_binary && merge->first_class.format)))
        return FAIL_TO_MERGE(merge, SM_KEEP_SEPARATE, err, "one is %s and the other is %s",
                             merge->first_class.description, class->description);
    if (header->text.size &&
        (is_first ? keep_first_header(merge, header, err) : drop_header(merge, header, err)) < 0)
        return -1;
    if (sm_order_check_join(&merge->order, body, merge->context.name, err) < 0)
        return -1;
    if (merge->has_fasta_section && sm_contains(body, "\t"))
        return FAIL_TO_MERGE(merge, SM_KEEP_SEPARATE, err, SM_FEATURES_AFTER_FASTA);
    if (class->encoding != merge->first_class.encoding)
        return FAIL_TO_MERGE(merge, SM_KEEP_SEPARATE, err, "they differ in encoding");
    if (header->text.size)
        return track_doubtful_comment(merge, header, sm_window_bytes(head), err);
    if (add_leading_line(merge, class, head, err) < 0)
        return -1;
    if (!is_first && !merge->drop_size && !class->is_binary)
        (void)sm_read_bom(head, &merge->drop_size);
    return 0;
}

static bool has_enough_rows(struct sm_window head, const struct sm_header *header)
{
    size_t body_size = head.size - header->text.size;

    if (head.last || header->text.size)
        return head.last || body_size >= SM_PROBE_SIZE;
    const char *newline = memchr(head.data, '\n', head.size);
    return head.size >= MAX_NAMES_SIZE ||
           (newline && (size_t)(newline - head.data) < head.size / 4);
}

enum sm_verdict sm_stream_merge_begin(struct sm_stream_merge *merge,
                                      const struct sm_output_class *class, struct sm_window head,
                                      struct sm_error *err)
{
    struct sm_header header;

    if (sm_find_output_header(merge->context.profile, head, &header) == SM_MORE ||
        !has_enough_rows(head, &header))
        return SM_MORE;
    enum sm_verdict verdict = check_quoting(merge, head, err);
    if (verdict != SM_DONE)
        return verdict;

    bool is_blank = !class->is_binary && head.last && !sm_trim(sm_window_bytes(head)).size;
    sm_order_track_records(&merge->order, sm_bytes_of(""));
    merge->insertion.size = merge->drop_size = 0;
    int is_unterminated = check_last_terminator(merge, class, head, err);
    if (is_unterminated < 0)
        return SM_FAILED;

    struct sm_bytes separator = is_unterminated ? merge->terminator : (struct sm_bytes){};
    merge->context.needs_text_mode |= is_unterminated;
    sm_buffer_add(&merge->insertion, separator.data, separator.size);
    if ((!is_blank && plan_header_edit(merge, class, &header, head, err) < 0) ||
        sm_buffer_check(&merge->insertion, err) < 0)
        return SM_FAILED;
    /* An output that contributes nothing leaves the last line as it is. */
    if (head.last && merge->drop_size == head.size && merge->insertion.size == separator.size)
        merge->insertion.size = 0;
    else if (is_unterminated && !separator.size)
        merge->tail.has_fused = true;
    append_to_tail(&merge->tail, sm_buffer_get_bytes(&merge->insertion));
    merge->unobserved_header_size = MAX(merge->drop_size, header.text.size);
    merge->tail.output_size = 0;
    if (!merge->drop_size)
        append_to_tail(&merge->tail, header.text);
    return SM_DONE;
}

bool sm_stream_merge_needs_content(const struct sm_stream_merge *merge)
{
    return !merge->first_class.is_binary || merge->order.order ||
           merge->context.profile->record_length;
}

void sm_stream_merge_observe(struct sm_stream_merge *merge, struct sm_bytes bytes)
{
    size_t header_size = MIN(merge->unobserved_header_size, bytes.size);
    struct sm_bytes body = sm_bytes_from(bytes, header_size);

    merge->unobserved_header_size -= header_size;
    merge->tail.output_size += bytes.size;
    merge->tail.max_output_size = MAX(merge->tail.max_output_size, merge->tail.output_size);
    if (!body.size)
        return;
    if (merge->allows_fasta_section) {
        struct sm_stream_tail overlap = merge->tail; /* the directive may span two writes */

        append_to_tail(&overlap,
                       (struct sm_bytes){body.data, MIN(body.size, sizeof FASTA_DIRECTIVE - 1)});
        merge->has_fasta_section |=
            sm_contains((struct sm_bytes){overlap.bytes, overlap.size}, FASTA_DIRECTIVE) ||
            sm_contains(body, FASTA_DIRECTIVE);
    }
    merge->tail.has_lines = merge->tail.has_lines || memchr(body.data, '\n', body.size);
    append_to_tail(&merge->tail, body);
    sm_order_track_records(&merge->order, body);
}

int sm_stream_merge_finish(const struct sm_stream_merge *merge, struct sm_error *err)
{
    /* Only an output of several records shows that the command puts nothing between them. */
    if (merge->tail.has_fused && merge->tail.max_output_size <= merge->context.profile->line_limit)
        return sm_fail(err, EBADMSG,
                       "%s, like every other output, has no line terminator, and may be one record "
                       "or a part of one line; --gather text ends each output with a newline, and "
                       "--gather none adds nothing",
                       SM_ESCAPED(merge->context.first_name));
    if (merge->output_count > 1 && merge->doubtful_comment_count == merge->output_count)
        return sm_fail(err, EBADMSG,
                       "%s, like every other output, has %s below its header, which may be an "
                       "edited line of the input's header or data; --gather %s keeps it once, as "
                       "a header, and --gather text keeps every line",
                       SM_ESCAPED(merge->context.first_name),
                       SM_QUOTED_LINE(sm_buffer_get_bytes(&merge->doubtful_comment)),
                       merge->first_header.table->name);
    return sm_leading_line_finish(&merge->leading_line, &merge->context, err);
}
