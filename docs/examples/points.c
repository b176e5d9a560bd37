/* A plug-in: the line "ball, 3.5, 12.7, 9.0" becomes the key "ball" and the point "(3.5, 12.7, 9)".
 *
 *     cc -shared -fPIC points.c -o points.so
 *     splitmount cat --plugin ./points.so --view records objects.txt
 */
#include <splitmount_format.h>

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { AXES = 3, POINT_TEXT_SIZE = 80 };

static enum sm_verdict parse_point(struct sm_parser *parser, struct sm_record *record)
{
    /* strtod needs a NUL at the end, and a record has none. */
    char *line = parser->allocate(parser, record->value.size + 1);
    char *text = parser->allocate(parser, POINT_TEXT_SIZE);
    double point[AXES];
    int comma_count = 0;

    if (!line || !text)
        return SM_FAILED;
    memcpy(line, record->value.data, record->value.size);
    line[record->value.size] = '\0';

    for (const char *at = line; *at; at++)
        comma_count += *at == ',';
    if (comma_count != AXES)
        return parser->reject(parser, EBADMSG, 0, "expected %d fields, found %d", AXES + 1,
                              comma_count + 1);

    char *end = strchr(line, ',');
    record->key = (struct sm_bytes){line, (size_t)(end - line)};
    for (int axis = 0; axis < AXES; axis++) {
        const char *field = end + 1 + strspn(end + 1, " ");
        point[axis] = strtod(field, &end);
        end += strspn(end, " ");
        if (end == field || (*end && *end != ',') || !isfinite(point[axis]))
            return parser->reject(parser, EBADMSG, (size_t)(field - line),
                                  "field %d is not a number", axis + 2);
    }

    int size =
        snprintf(text, POINT_TEXT_SIZE, "(%.15g, %.15g, %.15g)", point[0], point[1], point[2]);
    record->value = (struct sm_bytes){text, (size_t)size};
    return SM_DONE;
}

/* With no `next`, the line reader finds the records and the cuts. */
const struct sm_format sm_plugin = {
    .abi = SM_FORMAT_ABI,
    .name = "points",
    .checked = true,
    .parse = parse_point,
};
