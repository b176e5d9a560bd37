#include "remote/xml_fields.h"

#include "base/url.h"
#include "remote/libraries.h"

#include <limits.h>

struct parser {
    sm_xml_visitor *visit;
    void *context;
    struct sm_error *err;
    int result;
    struct sm_buffer path; /* "/Root/Child" */
    struct sm_buffer text;
};

static void start_element(void *context, const char *name, const char **)
{
    struct parser *parser = context;

    sm_buffer_printf(&parser->path, "/%s", name);
    parser->text.size = 0;
}

static void add_text(void *context, const char *text, int size)
{
    sm_buffer_add(&((struct parser *)context)->text, text, (size_t)size);
}

static void end_element(void *context, const char *name)
{
    struct parser *parser = context;

    sm_buffer_add(&parser->text, "", 1);
    if (parser->result < 0)
        return;
    if (parser->path.failed || parser->text.failed) {
        parser->result = sm_fail_memory(parser->err);
        return;
    }
    parser->result =
        parser->visit(parser->context, parser->path.data + 1, parser->text.data, parser->err);
    parser->path.size -= strlen(name) + 1;
    parser->path.data[parser->path.size] = '\0';
    parser->text.size = 0;
}

int sm_xml_visit_fields(struct sm_bytes document, const char *url, sm_xml_visitor *visit,
                        void *context, struct sm_error *err)
{
    struct parser parser = {.visit = visit, .context = context, .err = err};

    XML_Parser expat = sm_libraries->XML_ParserCreate(nullptr);
    if (!expat)
        return sm_fail_memory(err);
    /* CompleteMultipartUpload may send whitespace before the XML declaration. */
    while (document.size && memchr(" \t\r\n", *document.data, 4))
        document = (struct sm_bytes){document.data + 1, document.size - 1};
    sm_libraries->XML_SetUserData(expat, &parser);
    sm_libraries->XML_SetElementHandler(expat, start_element, end_element);
    sm_libraries->XML_SetCharacterDataHandler(expat, add_text);
    bool is_well_formed =
        document.size && document.size <= INT_MAX &&
        sm_libraries->XML_Parse(expat, document.data, (int)document.size, true) == XML_STATUS_OK;
    if (!is_well_formed && parser.result == 0)
        parser.result = sm_fail_in(err, EIO, SM_REDACTED(url),
                                   "the response is not XML; check that the endpoint serves S3");
    sm_libraries->XML_ParserFree(expat);
    sm_buffer_free(&parser.path);
    sm_buffer_free(&parser.text);
    return parser.result;
}

struct field_search {
    const char *path;
    char *out;
    size_t out_size;
    bool is_found;
};

static int copy_matching_field(void *context, const char *path, const char *text, struct sm_error *)
{
    struct field_search *search = context;

    if (!search->is_found && strcmp(path, search->path) == 0 && strlen(text) < search->out_size) {
        memcpy(search->out, text, strlen(text) + 1);
        search->is_found = true;
    }
    return 0;
}

bool sm_xml_find_field(struct sm_bytes document, const char *path, char *out, size_t out_size)
{
    struct field_search search = {path, out, out_size, false};
    struct sm_error ignored;

    if (sm_xml_visit_fields(document, "", copy_matching_field, &search, &ignored) == 0 &&
        search.is_found)
        return true;
    *out = '\0';
    return false;
}
