/* The sources of AWS credentials. */
#pragma once

#include "remote/aws_config.h"
#include "remote/connection_pool.h"
#include "remote/sigv4.h"

struct sm_credential_context {
    const struct sm_aws_config *config;
    struct sm_connection_pool *pool;
    const atomic_bool *cancelled; /* may be null */
};

/* Fills `credentials` from the first source that is configured, in the AWS CLI's order. Returns 1,
 * 0 if there is none, or -1 with a message that holds no secret. The caller frees `credentials`,
 * even after a failure. */
SM_MUST_USE int sm_aws_credentials_find(const struct sm_credential_context *context,
                                        struct sm_aws_credentials *credentials,
                                        struct sm_error *err);
void sm_aws_credentials_free(struct sm_aws_credentials *credentials);

/* Append the base URL of the instance metadata service, and the URL of the container's credential
 * endpoint. The latter returns 1, 0 if there is none, or -1 if it is not safe to send a token to.
 */
void sm_aws_format_metadata_url(const struct sm_aws_config *config, struct sm_buffer *url);
SM_MUST_USE int sm_aws_format_container_url(struct sm_buffer *url, struct sm_error *err);
