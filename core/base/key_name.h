/* Percent-encodes a split's key for use in a file name. */
#pragma once

#include "splitmount.h"

/* Smaller than NAME_MAX, to allow for an extension and the rest of a --name template. */
enum { SM_KEY_NAME_SIZE = 201 };

/* Separates the prefix of a truncated key from the split's index. */
#define SM_KEY_NAME_TRUNCATION_MARK "%-"

/* Encodes `key` into `out` and returns `out`. /, %, control bytes and a leading . or _ become %HH.
 * The empty key becomes %, so that globs match it. A long key is truncated and suffixed with
 * `index`, so names are unique within a plan. */
const char *sm_encode_key_name(char out[SM_KEY_NAME_SIZE], struct sm_bytes key, size_t index);

/* Decodes `name`, which must not be a truncated one, into `out`, and returns the key. */
struct sm_bytes sm_decode_key_name(char out[SM_KEY_NAME_SIZE], struct sm_bytes name);
