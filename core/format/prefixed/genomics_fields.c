#include "format/prefixed/genomics_fields.h"

#include "format/common/string_util.h"

#include <ctype.h>

#define VCF_COLUMNS "CHROM POS ID REF ALT QUAL FILTER INFO"

int sm_sam_resolve_field(struct sm_field *field, struct sm_error *err)
{
    const unsigned char *name = (const unsigned char *)field->name;

    if (!field->number)
        field->number = sm_find_word(SM_SAM_COLUMN_NAMES, sm_bytes_of(field->name));
    if (field->number || (isalpha(name[0]) && isalnum(name[1]) && !name[2]))
        return 0;
    return sm_fail_in(err, EINVAL, field->file->path,
                      "%s '%s': no such field; give a tag of two characters, such as RG or CB, or "
                      "one of " SM_SAM_COLUMN_NAMES,
                      field->option, SM_ESCAPED(field->name));
}

/* An optional field is TAG:TYPE:VALUE. */
static bool find_sam_field(const struct sm_field *field, const struct sm_record *record,
                           struct sm_buffer *scratch, struct sm_bytes *value)
{
    constexpr size_t VALUE_OFFSET = sizeof "RG:Z:" - 1;

    if (field->number)
        return sm_line_fields.find(field, record, scratch, value);
    for (struct sm_bytes rest = sm_skip_fields(record->value, SM_SAM_QUAL); rest.size;) {
        struct sm_bytes tag = sm_take_until(&rest, '\t');

        if (tag.size >= VALUE_OFFSET && memcmp(tag.data, field->name, 2) == 0 &&
            tag.data[2] == ':') {
            *value = sm_bytes_from(tag, VALUE_OFFSET);
            return true;
        }
    }
    return false;
}

const struct sm_fields sm_sam_fields = {.bind = sm_sam_resolve_field,
                                        .find = find_sam_field,
                                        .names_override_groups = true,
                                        .has_sparse_fields = true};

/* Returns the next attribute of a definition, and moves `*rest` past its ',' or '>'. */
static struct sm_bytes take_attribute(struct sm_bytes *rest)
{
    bool is_quoted = false;
    size_t size = 0;

    for (; size < rest->size && (is_quoted || !strchr(",>", rest->data[size])); size++) {
        if (is_quoted && rest->data[size] == '\\' && size + 1 < rest->size)
            size++;
        else if (rest->data[size] == '"')
            is_quoted = !is_quoted;
    }
    struct sm_bytes attribute = {rest->data, size};

    *rest = sm_bytes_from(*rest, MIN(size + 1, rest->size));
    return sm_trim(attribute);
}

bool sm_vcf_next_definition(struct sm_bytes *header, struct sm_vcf_definition *definition)
{
    while (header->size) {
        struct sm_bytes line = sm_take_until(header, '\n');

        if (!sm_take_prefix(&line, "##"))
            continue;
        *definition = (struct sm_vcf_definition){.kind = sm_take_until(&line, '=')};
        if (!sm_take_prefix(&line, "<"))
            continue;
        while (line.size) {
            struct sm_bytes attribute = take_attribute(&line);

            if (sm_take_prefix(&attribute, "ID="))
                definition->id = attribute;
            else if (sm_take_prefix(&attribute, "IDX="))
                definition->has_index = sm_parse_digits(attribute, &definition->index);
        }
        if (definition->id.size)
            return true;
    }
    return false;
}

bool sm_vcf_defines_info(struct sm_bytes header, const char *id)
{
    for (struct sm_vcf_definition definition; sm_vcf_next_definition(&header, &definition);)
        if (sm_equals(definition.kind, "INFO") && sm_equals(definition.id, id))
            return true;
    return false;
}

void sm_vcf_resolve_field(struct sm_field *field)
{
    if (sm_has_prefix(sm_bytes_of(field->name), "INFO/"))
        field->name += strlen("INFO/");
    else if (!field->number)
        field->number = sm_find_word(VCF_COLUMNS, sm_bytes_of(field->name + (*field->name == '#')));
}

static int bind_vcf_field(struct sm_field *field, struct sm_error *)
{
    sm_vcf_resolve_field(field);
    field->is_declared = !field->number && sm_vcf_defines_info(field->file->preamble, field->name);
    return 0;
}

/* A flag has the value 1. A defined field may be rare, so a record without it has an empty value,
 * and does not count as evidence of a misspelt name. */
static bool find_vcf_field(const struct sm_field *field, const struct sm_record *record,
                           struct sm_buffer *scratch, struct sm_bytes *value)
{
    if (field->number)
        return sm_line_fields.find(field, record, scratch, value);
    struct sm_bytes columns = sm_skip_fields(record->value, SM_VCF_INFO - 1);

    for (struct sm_bytes rest = sm_take_until(&columns, '\t'); rest.size;) {
        *value = sm_take_until(&rest, ';');
        if (!sm_take_prefix(value, field->name))
            continue;
        if (!value->size)
            *value = sm_bytes_of("=1");
        if (sm_take_prefix(value, "="))
            return true;
    }
    *value = sm_bytes_of("");
    return field->is_declared;
}

const struct sm_fields sm_vcf_fields = {
    .bind = bind_vcf_field, .find = find_vcf_field, .names_override_groups = true};
