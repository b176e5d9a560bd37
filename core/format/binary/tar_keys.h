/* Group keys of tar members. A group is one sample: the members whose names share a prefix. */
#pragma once

#include "format/common/field_accessor.h"

/* WebDataset's key: `name` up to the first dot of its base name. */
enum sm_key_kind sm_tar_get_prefix_key(struct sm_bytes name, struct sm_bytes *key);

/* As sm_tar_get_prefix_key, but a number after a lone word is included: cat.0 of cat.0.jpg. */
enum sm_key_kind sm_tar_get_sample_key(struct sm_bytes name, struct sm_bytes *key);

/* `name` without the last extension of its base name. */
enum sm_key_kind sm_tar_get_stem_key(struct sm_bytes name, struct sm_bytes *key);

/* Gives an AppleDouble member, DIR/._NAME, the keys of DIR/NAME. */
extern const struct sm_fields sm_tar_fields;
