/* A plug-in with a frame: lines between BEGIN and END. Every split has both. */
#include <errno.h>
#include <splitmount_format.h>
#include <string.h>

static const struct sm_bytes begin = {"BEGIN\n", 6};
static const struct sm_bytes end = {"END\n", 4};

static enum sm_verdict read_header(struct sm_parser *parser, struct sm_window window)
{
    if (window.size < begin.size)
        return SM_MORE;
    if (memcmp(window.data, begin.data, begin.size) != 0)
        return parser->reject(parser, EBADMSG, 0, "expected BEGIN");
    parser->layout->header_size = parser->layout->columns_size = begin.size;
    parser->layout->has_trailer = true;
    return SM_DONE;
}

static enum sm_verdict read_line(struct sm_parser *parser, struct sm_window window, size_t *used)
{
    const char *line_end = memchr(window.data, '\n', window.size);

    if (!line_end)
        return SM_MORE;
    *used = (size_t)(line_end - window.data) + 1;
    if (*used != end.size || memcmp(window.data, end.data, end.size) != 0)
        return parser->emit(parser, 0, (struct sm_bytes){0},
                            (struct sm_bytes){window.data, *used - 1});
    if (window.size > end.size)
        return parser->reject(parser, EBADMSG, end.size, "more follows END");
    return window.last ? SM_END : SM_MORE;
}

static enum sm_verdict write_end(struct sm_parser *parser, const struct sm_excerpt *excerpts,
                                 size_t count)
{
    (void)excerpts;
    (void)count;
    return parser->write(parser, end);
}

const struct sm_format sm_plugin = {
    .abi = SM_FORMAT_ABI,
    .name = "fenced",
    .header = read_header,
    .next = read_line,
    .close = write_end,
};
