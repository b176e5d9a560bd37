/* Translates s3://BUCKET/KEY to the HTTP URL of a request. */
#pragma once

#include "remote/aws_config.h"
#include "remote/http_message.h"

/* Returns the BUCKET in `url`. The key, if any, starts after the '/' that follows it. */
struct sm_bytes sm_s3_get_bucket(const char *url);

/* Appends the URL for `request` in `region`, in SigV4's canonical encoding.
 * Returns 0, or -1 with EINVAL for an invalid bucket name, region or endpoint. */
SM_MUST_USE int sm_s3_format_url(const struct sm_aws_config *config, const char *region,
                                 const struct sm_http_request *request, struct sm_buffer *url,
                                 struct sm_error *err);
