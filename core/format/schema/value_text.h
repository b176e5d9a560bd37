/* Formats the typed values of Avro and Parquet. Each function appends to `out`. */
#pragma once

#include "base/buffer.h"

/* The cell of a value that is not decoded. */
#define SM_UNDECODED_VALUE "…"

/* `bytes` is a little-endian float or double. */
void sm_append_stored_float(struct sm_buffer *out, struct sm_bytes bytes);
void sm_append_hex(struct sm_buffer *out, struct sm_bytes bytes);

/* `unscaled` is big-endian two's complement. */
void sm_append_decimal(struct sm_buffer *out, struct sm_bytes unscaled, int64_t scale);

enum sm_time_parts { SM_DATE = 1, SM_TIME_OF_DAY = 2, SM_DATE_AND_TIME = 3 };

/* `ticks` counts from 1970 in units of 10^-`digit_count` seconds, with `digit_count` from 0 to 9.
 */
void sm_append_time(struct sm_buffer *out, int64_t ticks, int digit_count,
                    enum sm_time_parts parts);
void sm_append_date(struct sm_buffer *out, int32_t days);
