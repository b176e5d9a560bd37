#include "gather/leading_line.h"

#include "format/common/string_util.h"
#include "gather/header_compare.h"
#include "gather/table_row.h"

#include <xxhash.h>

enum {
    MAX_PREAMBLE_ROWS = 16,
    /* A value that leads an output of more rows than this would most likely recur in it. */
    FEW_ROWS = 32,
};

/* Chance does not explain an event whose probability is below this. */
constexpr double MIN_CHANCE_PROBABILITY = 1.0 / 32;

enum line_role { DATA, HEADER, DOUBTFUL };

/* ---- The evidence in one output ---- */

/* Takes a line that ends with LF, CRLF or CR, and returns it without that terminator. */
static struct sm_bytes take_any_line(struct sm_bytes *rest)
{
    size_t size = sm_line_measure(SM_CR_ENDS, *rest);
    struct sm_bytes line = {rest->data, size ? size : rest->size};

    *rest = sm_bytes_from(*rest, line.size);
    return sm_line_trim(SM_CR_ENDS, line);
}

static size_t count_lines(struct sm_bytes text)
{
    size_t count = 0;

    for (; text.size; count++)
        (void)take_any_line(&text);
    return count;
}

/* Records in `block` how `line` recurs in `body`. `is_complete` says that `body` ends the output.
 */
static void count_recurrences(struct sm_bytes body, struct sm_bytes line, bool is_complete,
                              struct sm_leading_block *block)
{
    bool follows_line = true;

    while (body.size) {
        bool is_line = sm_bytes_equal(take_any_line(&body), line) && line.size;

        block->row_count++;
        block->recurrence_count += is_line;
        block->is_whole_row |= is_line && (follows_line || (is_complete && !body.size));
        follows_line = is_line;
    }
}

/* Markdown and SQL shells print one below the names. */
static bool is_horizontal_rule(struct sm_bytes text)
{
    for (size_t offset = 0; offset < text.size; offset++)
        if (!strchr("-+|: ", text.data[offset]))
            return false;
    return text.size && sm_contains(text, "---");
}

/* Returns whether `cell` is a word of the input's first comment, as 3 is of "##gff-version 3". Such
 * a number is no sign of data. */
static bool is_header_word(const struct sm_input_profile *profile, struct sm_bytes cell)
{
    if (!profile->hooks->has_comment_header || !profile->headers.items)
        return false;

    struct sm_table_row row = sm_read_table_row(profile->headers.items->text, 0);
    for (struct sm_bytes word; sm_take_table_cell(&row, &word);)
        if (sm_bytes_equal(word, cell))
            return true;
    return false;
}

static struct sm_leading_block examine_row(const struct sm_input_profile *profile,
                                           struct sm_bytes head, size_t offset)
{
    struct sm_table_row row = sm_read_table_row(head, offset);
    struct sm_table_row below = sm_read_table_row(head, row.next_offset);
    struct sm_leading_block block = {
        .names_offset = offset,
        .size = row.next_offset,
        .is_delimited = row.is_delimited,
        .is_markup = !row.text.size || strchr("{[<>", row.text.data[0]),
    };

    if (!row.is_delimited && sm_profile_find_column(profile, row.text))
        row.dialect.separator = sm_bytes_of(","); /* one name that has spaces */
    for (struct sm_bytes cell, cell_below; sm_take_table_cell(&row, &cell);) {
        const struct sm_column_name *column = sm_profile_find_column(profile, cell);
        bool has_cell_below = sm_take_table_cell(&below, &cell_below);

        block.is_typed |= has_cell_below && sm_is_numeric_cell(cell_below);
        block.cell_count += cell.size && !sm_equals(cell, "#");
        block.has_number |= !column && sm_is_numeric_cell(cell) && !is_header_word(profile, cell);
        if (!column)
            continue;
        block.name_count++;
        block.has_value_name |= column->is_value || sm_is_numeric_cell(cell);
        block.has_own_value_name |= column->is_own_value;

        /* A name that is also a value is expected below a name that is not. */
        const struct sm_column_name *column_below =
            has_cell_below ? sm_profile_find_column(profile, cell_below) : nullptr;
        block.is_listing |= column_below && (column->is_value || !column_below->is_value);
    }
    block.is_typed &= !block.has_number;
    return block;
}

static bool is_made_of_names(const struct sm_leading_block *block)
{
    return block->name_count && block->name_count == block->cell_count;
}

/* Returns whether the row cannot well be data, even without other outputs to compare it with. */
static bool is_evident_header(const struct sm_leading_block *block)
{
    if (!block->name_count || block->has_number || block->recurrence_count)
        return false;
    return block->is_typed ? block->is_delimited || is_made_of_names(block)
                           : is_made_of_names(block) && block->cell_count > 1 &&
                                 !block->is_listing && !block->has_value_name;
}

/* Returns whether the first word of `row` is a cell of `input_row`. */
static bool is_derived_row(struct sm_table_row row, struct sm_table_row input_row)
{
    struct sm_bytes word = {};

    while (!word.size || sm_is_numeric_cell(word))
        if (!sm_take_table_cell(&row, &word))
            return false;
    for (struct sm_bytes cell; sm_take_table_cell(&input_row, &cell);)
        if (sm_bytes_equal(word, cell))
            return true;
    return false;
}

/* Returns the offset past the rows below the names that are header too: a horizontal rule, and rows
 * made from the further rows of the input's header, such as one of units. */
static size_t skip_further_header_rows(const struct sm_header *input, struct sm_bytes head,
                                       size_t offset)
{
    struct sm_bytes input_rows =
        input && sm_is_table(input->format) ? sm_get_header_columns(input) : sm_bytes_of("");
    struct sm_table_row input_row = sm_read_table_row(input_rows, 0);

    for (;;) {
        struct sm_table_row row = sm_read_table_row(head, offset);

        input_row = sm_read_table_row(input_rows, input_row.next_offset);
        if (is_horizontal_rule(row.text))
            return row.next_offset;
        if (!is_derived_row(row, input_row))
            return offset;
        offset = row.next_offset;
    }
}

/* Finds the row of names: the first row, or one below a preamble. */
static struct sm_leading_block find_names(const struct sm_input_profile *profile,
                                          const struct sm_header *input, struct sm_bytes head)
{
    struct sm_leading_block first = examine_row(profile, head, 0);
    struct sm_bytes input_text = input ? input->text : sm_bytes_of("");
    size_t title_count =
        input ? count_lines((struct sm_bytes){input_text.data, input->title_size}) : 0;
    size_t foreign_count = 0;
    size_t offset = 0;

    if (is_made_of_names(&first) || is_evident_header(&first) || !profile->columns.count ||
        (first.name_count && first.is_delimited && !title_count))
        return first;
    for (size_t index = 1; offset < head.size && foreign_count < MAX_PREAMBLE_ROWS; index++) {
        struct sm_table_row above = sm_read_table_row(head, offset);

        foreign_count += index > title_count && !memmem(input_text.data, input_text.size,
                                                        above.text.data, above.text.size);
        offset = above.next_offset;

        struct sm_leading_block block = examine_row(profile, head, offset);
        block.has_foreign_preamble = foreign_count > 0;
        if (is_evident_header(&block) ||
            (block.name_count &&
             (index == title_count || (index > title_count && !foreign_count))) ||
            (is_made_of_names(&block) && !block.has_value_name))
            return block;
    }
    return first;
}

static struct sm_leading_block examine_head(const struct sm_input_profile *profile,
                                            struct sm_bytes head, bool is_complete)
{
    const struct sm_header *input = profile->headers.items;
    const struct sm_header *repeated = sm_profile_find_header(profile, head);
    struct sm_leading_block block;

    if (repeated && sm_is_table(repeated->format)) {
        block = examine_row(profile, head, repeated->title_size);
        block.size = repeated->text.size;
        block.is_input_header = true;
    } else {
        block = find_names(profile, input, head);
        block.is_input_header =
            input && sm_is_table(input->format) && !block.has_foreign_preamble &&
            sm_are_table_rows_equal(sm_read_table_row(head, block.names_offset),
                                    sm_read_table_row(sm_get_header_columns(input), 0));
        if (block.name_count)
            block.size = skip_further_header_rows(input, head, block.size);
    }

    struct sm_bytes body = sm_bytes_from(head, block.size);
    count_recurrences(body, sm_read_table_row(head, block.names_offset).text, is_complete, &block);
    block.has_many_rows = block.row_count >= FEW_ROWS;
    block.body_hash = XXH3_64bits(body.data, MIN(body.size, SM_PROBE_SIZE));
    return block;
}

/* ---- The evidence in all outputs ---- */

static bool is_whole_input_header(const struct sm_leading_block *block)
{
    return block->is_input_header && (block->cell_count > 1 || block->names_offset);
}

/* Returns whether a line that recurs among the rows leads more outputs than chance explains, were
 * all lines in random order. The first line of each multi-line record does so by design. */
static bool leads_improbably(const struct sm_leading_line *line)
{
    const struct sm_leading_block *block = &line->evidence;
    double probability = 1;

    if (block->has_number || !line->has_varying_rows || line->output_count <= 2 ||
        !(block->is_delimited || block->is_whole_row))
        return false;
    /* Each leading line is drawn without replacement, so on average half of them remain. */
    double share = (double)(2 * block->recurrence_count + line->output_count) /
                   (double)(2 * block->row_count + line->output_count);
    for (size_t exponent = line->output_count - 1; exponent; exponent /= 2, share *= share)
        probability *= exponent % 2 ? share : 1;
    return probability < MIN_CHANCE_PROBABILITY;
}

/* For a line with none of the input's column names, which therefore is never dropped. */
static enum line_role classify_foreign_line(const struct sm_leading_line *line)
{
    const struct sm_leading_block *block = &line->evidence;

    if (!block->row_count || block->is_markup)
        return DATA;
    if (block->recurrence_count)
        return leads_improbably(line) ? DOUBTFUL : DATA;
    if (block->has_number)
        return block->is_delimited && line->has_varying_rows && block->has_many_rows ? DOUBTFUL
                                                                                     : DATA;
    return line->has_varying_rows || block->is_delimited ||
                   (block->is_typed && block->cell_count == 1)
               ? DOUBTFUL
               : DATA;
}

static enum line_role classify_line(const struct sm_leading_line *line,
                                    const struct sm_input_profile *profile)
{
    const struct sm_leading_block *block = &line->evidence;
    bool has_only_names = is_made_of_names(block) || block->is_input_header;

    if (profile->stated_format || is_whole_input_header(block) ||
        (profile->are_outputs_splits && block->is_input_header))
        return HEADER;
    if (!block->name_count && !block->is_input_header)
        return classify_foreign_line(line);
    if (block->recurrence_count)
        return block->has_own_value_name || block->is_input_header ||
                       (has_only_names && block->cell_count > 1) ||
                       (!block->has_value_name && leads_improbably(line))
                   ? DOUBTFUL
                   : DATA;
    if (block->has_foreign_preamble)
        return DOUBTFUL;
    if (block->has_value_name && !block->is_typed && !(has_only_names && block->has_many_rows))
        return DOUBTFUL;
    if (has_only_names)
        return block->row_count || block->cell_count > 1 || block->is_input_header ? HEADER
                                                                                   : DOUBTFUL;
    if (block->has_number && (block->is_listing || !block->row_count))
        return DATA;
    if (block->is_listing || !block->row_count)
        return DOUBTFUL;
    if (block->is_typed || 2 * block->name_count > block->cell_count)
        return HEADER;
    /* A word of a sentence may be a column name by chance. */
    if (!block->is_delimited && block->cell_count > 2 * block->name_count)
        return classify_foreign_line(line);
    return line->has_varying_rows ? HEADER : DOUBTFUL;
}

static void merge_evidence(struct sm_leading_line *line, const struct sm_leading_block *block)
{
    struct sm_leading_block *evidence = &line->evidence;

    line->has_varying_rows |= block->body_hash != evidence->body_hash;
    evidence->has_many_rows |= block->has_many_rows;
    evidence->is_typed |= block->is_typed;
    evidence->is_listing |= block->is_listing;
    evidence->row_count += block->row_count;
    evidence->recurrence_count += block->recurrence_count;
    evidence->is_whole_row |= block->is_whole_row;
    evidence->has_foreign_preamble |= block->has_foreign_preamble;
}

static struct sm_table_row get_first_names(const struct sm_leading_line *line)
{
    return sm_read_table_row(sm_buffer_get_bytes(&line->text), line->evidence.names_offset);
}

static int fail_ambiguous(const struct sm_leading_line *line,
                          const struct sm_leading_context *context, const char *cause,
                          struct sm_error *err)
{
    const struct sm_input_profile *profile = context->profile;
    struct sm_bytes text = get_first_names(line).text;
    /* A header of comments may have more lines than this one. */
    bool is_comment = profile->hooks->has_comment_header && profile->headers.items &&
                      sm_has_prefix(text, "#") && !line->evidence.name_count;

    return sm_fail(err, EBADMSG,
                   "%s starts with %s, which may be a header or data: %s; --gather %s keeps it "
                   "once, as a header, and --gather %s keeps every line",
                   SM_ESCAPED(context->first_name), SM_QUOTED_LINE(text), cause,
                   is_comment ? profile->headers.items->format : "csv",
                   context->needs_text_mode ? "text" : "none");
}

static int restore_deferred(struct sm_leading_line *line, struct sm_buffer *insertion,
                            struct sm_error *err)
{
    struct sm_bytes block = sm_buffer_get_bytes(&line->text);

    for (; line->deferred_count; line->deferred_count--, line->kept_count++) {
        sm_buffer_add(insertion, block.data, block.size);
        if (!sm_ends_with(block, sm_bytes_of("\n")) && !sm_ends_with(block, sm_bytes_of("\r")))
            sm_buffer_add(insertion, "\n", 1);
    }
    return sm_buffer_check(insertion, err);
}

/* Returns whether `block`, which differs from the first output's, is a second header. The members
 * of JSON records are known only from a sample, so there any word may be a name. */
static bool is_different_header(const struct sm_leading_line *line,
                                const struct sm_input_profile *profile,
                                const struct sm_leading_block *block)
{
    const struct sm_leading_block *first = &line->evidence;
    bool has_open_schema = profile->hooks->has_open_schema;

    if (is_evident_header(block) || is_whole_input_header(block))
        return !block->recurrence_count && (block->is_input_header || !block->has_value_name);
    if (block->has_number || block->recurrence_count || first->has_value_name ||
        first->recurrence_count || first->has_number || !first->name_count || !first->row_count)
        return false;
    return has_open_schema || (is_made_of_names(block) && !block->has_value_name);
}

static int add_mismatch(struct sm_leading_line *line, const struct sm_leading_context *context,
                        struct sm_bytes head, const struct sm_leading_block *block,
                        struct sm_error *err)
{
    const struct sm_input_profile *profile = context->profile;
    bool is_header = is_different_header(line, profile, block);

    /* Only the first of several input files may have the header. */
    if (!is_header && is_whole_input_header(&line->evidence) && !line->evidence.recurrence_count)
        return 0;
    if (!is_header && !line->dropped_count && !profile->stated_format) {
        line->is_data = true;
        return 0;
    }
    return sm_fail_to_merge(
        context->first_name, context->name,
        context->needs_text_mode ? SM_KEEP_SEPARATE ", or keep every line with --gather text"
                                 : SM_KEEP_SEPARATE_TEXT,
        err, "one starts with %s and the other with %s", SM_QUOTED_LINE(get_first_names(line).text),
        SM_QUOTED_LINE(sm_read_table_row(head, block->names_offset).text));
}

int sm_leading_line_add(struct sm_leading_line *line, const struct sm_leading_context *context,
                        struct sm_window head, size_t *drop_size, struct sm_buffer *insertion,
                        struct sm_error *err)
{
    const struct sm_input_profile *profile = context->profile;
    struct sm_bytes text = sm_window_bytes(head);
    struct sm_leading_block block = examine_head(profile, text, head.last);

    if (!line->output_count++) {
        line->evidence = block;
        sm_buffer_add(&line->text, text.data, block.size);
        return sm_buffer_check(&line->text, err);
    }
    bool is_repeat =
        sm_are_table_rows_equal(get_first_names(line), sm_read_table_row(text, block.names_offset));
    if (is_repeat && line->is_data)
        return 0;
    if (!is_repeat) {
        if (add_mismatch(line, context, text, &block, err) < 0)
            return -1;
        return line->is_data ? restore_deferred(line, insertion, err) : 0;
    }

    merge_evidence(line, &block);
    enum line_role role = classify_line(line, profile);
    if (role != DATA && !block.row_count && !line->kept_count && head.last) {
        line->deferred_count++;
        *drop_size = block.size;
        return 0;
    }
    if (role == HEADER && !line->kept_count) {
        line->dropped_count += 1 + line->deferred_count;
        line->deferred_count = 0;
        *drop_size = block.size;
        return 0;
    }
    if (line->dropped_count)
        return fail_ambiguous(line, context, "so do later outputs, but it is among the rows too",
                              err);
    line->kept_count++;
    return restore_deferred(line, insertion, err);
}

int sm_leading_line_finish(const struct sm_leading_line *line,
                           const struct sm_leading_context *context, struct sm_error *err)
{
    if (line->is_data || (!line->kept_count && !line->deferred_count))
        return 0;

    enum line_role role = classify_line(line, context->profile);
    if (role == DATA || (role == HEADER && !line->kept_count))
        return 0;
    return fail_ambiguous(line, context,
                          line->evidence.has_foreign_preamble
                              ? "every output has it, below lines that are not from the input"
                              : "so does every other output",
                          err);
}
