/* The schema of an Avro file, for `info` and for messages about files that do not merge. */
#pragma once

#include "format/common/byte_reader.h"
#include "format/schema/description.h"
#include "format/schema/preview.h"

/* Adds the fields, codec and calendar that `file.header`, a valid Avro header, declares. */
enum sm_verdict sm_avro_describe_schema(struct sm_parser *parser, struct sm_excerpt file,
                                        struct sm_schema *schema);

struct sm_avro_metadata {
    struct sm_bytes schema;
    struct sm_bytes codec;
    struct sm_byte_reader in; /* after the map, or at the error */
    bool is_corrupt;
};

/* Reads the map that follows the magic number of `header`. `calendar` receives the entries that
 * declare a calendar. */
struct sm_avro_metadata sm_avro_read_metadata(struct sm_bytes header, struct sm_schema *calendar);

/* Adds the fields of `header` as columns, with types such as array<string?>, in which ? marks a
 * union with null; the record's name and the codec; and the first records of `body`, which is a
 * prefix of what follows the header. */
void sm_avro_preview(struct sm_bytes header, struct sm_bytes body, struct sm_preview *preview);
