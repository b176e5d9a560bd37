#include "format/csv/quoting_compatibility.h"

#include "format/csv/tokenizer.h"

enum { BACKSLASHES = 1, APOSTROPHES = 2, NO_QUOTES = 4 };

unsigned sm_csv_get_quoting_features(const struct sm_format_options *options,
                                     const struct sm_layout *layout)
{
    struct sm_quoting quoting = sm_csv_get_dialect(options, layout).quoting;
    unsigned features = quoting.escape != options->escape ? BACKSLASHES : 0;

    if (quoting.quote != options->quote)
        features |= quoting.quote == SM_NO_BYTE ? NO_QUOTES : APOSTROPHES;
    return features;
}

/* Returns the quoting features that would misparse a cell with `inner` between its quotes. */
static unsigned get_excluded_features(const struct sm_csv_dialect *dialect, struct sm_bytes inner)
{
    bool has_quote = memchr(inner.data, dialect->quoting.quote, inner.size);
    unsigned features = APOSTROPHES;

    if (has_quote || sm_ends_with_char(dialect->style, inner, '\\'))
        features |= BACKSLASHES;
    if (memchr(inner.data, '\n', inner.size) ||
        memmem(inner.data, inner.size, dialect->separator.data, dialect->separator.size))
        features |= NO_QUOTES;
    return features;
}

bool sm_csv_add_quoting_constraints(struct sm_csv_quoting_constraints *constraints,
                                    const struct sm_format_options *options,
                                    const struct sm_layout *layout, struct sm_window head)
{
    struct sm_csv_dialect dialect = sm_csv_get_dialect(options, layout);
    struct sm_csv_cell cell = {.next = sm_get_body_start(layout)};
    unsigned required = sm_csv_get_quoting_features(options, layout);
    size_t width = sm_get_char_size(dialect.style);

    constraints->required |= required;
    for (size_t start; (start = cell.next) < head.size &&
                       sm_csv_read_cell(&dialect, head, start, &cell) == SM_DONE;)
        if (cell.end - start >= 2 * width && !cell.is_malformed &&
            sm_get_char_at(dialect.style, head.data + start) == dialect.quoting.quote &&
            sm_get_char_at(dialect.style, head.data + cell.end - width) == dialect.quoting.quote)
            constraints->excluded |=
                get_excluded_features(&dialect, sm_slice(head, start + width, cell.end - width)) &
                ~required;
    return !(constraints->required & constraints->excluded);
}
