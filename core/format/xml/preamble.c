#include "format/xml/preamble.h"

#include "format/common/string_util.h"
#include "format/xml/scanner.h"

#include <stdio.h>

enum { MAX_LISTED_NAMES = 6 };

/* Names have spaces between them, and no namespace prefix. */
static const struct vocabulary {
    const char *roots;
    const char *preamble;
} vocabularies[] = {
    {"osm osmChange", "note meta bounds bound"},
    {"feed", "id title subtitle updated link author contributor category generator icon logo "
             "rights totalResults startIndex itemsPerPage"},
    {"RDF", "channel image Ontology"},
    {"gpx", "metadata name desc author email url urlname time keywords bounds"},
    {"FeatureCollection", "boundedBy name description"},
    {"log", "extension global classifier string"}, /* XES event logs */
    {"teiCorpus", "teiHeader"},
    {"collection", "source date key infon"}, /* BioC */
    {"nmaprun", "scaninfo verbose debugging"},
    {"testsuite testsuites", "properties"},
    {"HealthData", "ExportDate Me"},
    {"OAI-PMH", "responseDate request"},
};

bool sm_xml_is_vocabulary_preamble(struct sm_bytes root, struct sm_bytes child)
{
    for (size_t i = 0; i < SM_COUNT(vocabularies); i++)
        if (sm_xml_is_listed(root, vocabularies[i].roots))
            return sm_xml_is_listed(child, vocabularies[i].preamble);
    return false;
}

bool sm_xml_is_generic_preamble(struct sm_bytes child)
{
    if (memchr(child.data, ':', child.size))
        sm_take_until(&child, ':');
    return sm_find_word("head meta info siteinfo schema", child) ||
           sm_match_extension(child, "header hdr metadata");
}

void sm_xml_list_preamble(struct sm_bytes header, struct sm_buffer *out)
{
    struct sm_xml_cursor cursor = {{header.data, header.size, true, 0}, 0, nullptr};
    size_t name_count = 0;

    for (struct sm_xml_tag tag; sm_xml_read_tag(&cursor, &tag) == SM_DONE;) {
        struct sm_xml_cursor end = cursor;
        char name[64];

        if (sm_xml_skip_content(&end, &tag) != SM_DONE)
            continue;
        if (name_count++ == MAX_LISTED_NAMES) {
            sm_buffer_printf(out, " ...");
            return;
        }
        (void)snprintf(name, sizeof name, "%.*s", (int)tag.name.size, tag.name.data);
        sm_buffer_printf(out, "%s<%s>", name_count > 1 ? " " : "", SM_ESCAPED(name));
        cursor = end;
    }
}
