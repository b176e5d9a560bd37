/* kv: a line, cut at the first separator into key and value. It is built as a plug-in would be. */
#include "format/common/field_accessor.h"
#include "format/common/rules.h"

#include <unistr.h>

static enum sm_verdict split_key_value(struct sm_parser *parser, struct sm_record *record)
{
    struct sm_bytes separator = sm_get_field_separator(parser->options);
    struct sm_bytes line = record->value;
    char low_byte = 0;

    if (separator.size > 1 && sm_get_rules(parser->options).reads_like_hadoop) {
        /* Hadoop casts the separator's first character to a byte. */
        ucs4_t character = 0;
        u8_mbtouc(&character, (const uint8_t *)separator.data, separator.size);
        low_byte = (char)character;
        separator = (struct sm_bytes){&low_byte, 1};
    }

    const char *found = memmem(line.data, line.size, separator.data, separator.size);
    size_t key_size = found ? (size_t)(found - line.data) : line.size;
    size_t value_start = found ? key_size + separator.size : line.size;

    record->key = (struct sm_bytes){line.data, key_size};
    record->value = (struct sm_bytes){line.data + value_start, line.size - value_start};
    return SM_DONE;
}

const struct sm_format sm_format_kv = {
    .abi = SM_FORMAT_ABI,
    .name = "kv",
    .parse = split_key_value,
};
