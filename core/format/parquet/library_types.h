/* The column types that pandas, Hugging Face Datasets and Spark record as JSON in a footer. */
#pragma once

#include "format/schema/description.h"

/* Each takes minified JSON, and adds only what a reader would not infer from the Parquet types. */

/* Without `has_arrow_schema`, time zones are recorded nowhere else. */
void sm_pandas_describe_types(struct sm_bytes json, bool has_arrow_schema,
                              struct sm_schema *schema);
void sm_huggingface_describe_types(struct sm_bytes json, struct sm_schema *schema);
void sm_spark_describe_types(struct sm_bytes json, struct sm_schema *schema);
