#include "boundary/header_text.h"

struct sm_bytes sm_take_header_line(const struct sm_format *format, struct sm_bytes *rest)
{
    while (rest->size) {
        struct sm_bytes line = sm_take_until(rest, '\n');

        line.size -= sm_ends_with(line, sm_bytes_of("\r"));
        if (line.size && !(format && format->is_provenance && format->is_provenance(line)))
            return line;
    }
    return sm_bytes_of("");
}

size_t sm_find_excerpt_start(struct sm_bytes a, struct sm_bytes b, size_t context_size)
{
    size_t offset = 0;

    while (offset < MIN(a.size, b.size) && a.data[offset] == b.data[offset])
        offset++;
    return offset - MIN(offset, context_size);
}

void sm_append_excerpt(struct sm_bytes text, size_t start, size_t max_size, char quote,
                       struct sm_buffer *out)
{
    char excerpt[128] = "";

    for (size_t i = start, size = 0; i < text.size && size < max_size; i++)
        if (text.data[i])
            excerpt[size++] = text.data[i];
    sm_buffer_printf(out, "%c%s%s%c", quote, start ? "..." : "", SM_ESCAPED(excerpt), quote);
}
