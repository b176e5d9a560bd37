/* The settings of the AWS CLI: environment variables, ~/.aws/config and ~/.aws/credentials. */
#pragma once

#include "base/buffer.h"

enum sm_aws_file { SM_AWS_CREDENTIALS_FILE, SM_AWS_CONFIG_FILE, SM_AWS_FILE_COUNT };

/* The strings point into the file's text. */
struct sm_aws_setting {
    const char *section_type; /* as "profile" or "services", in either file */
    const char *section_name;
    const char *parent_key; /* that it is nested under, or null */
    const char *key;
    const char *value;
};

/* Starts zeroed. Strings that the functions return are valid until sm_aws_config_free. */
struct sm_aws_config {
    char *profile_name;
    bool has_profile; /* either file has a section for it */
    struct sm_buffer texts[SM_AWS_FILE_COUNT];
    SM_ARRAY(struct sm_aws_setting) settings[SM_AWS_FILE_COUNT];
};

/* Reads both files, which need not exist. Returns 0, or -1 if one is unreadable or malformed, or if
 * $AWS_PROFILE names a profile that neither has. */
SM_MUST_USE int sm_aws_config_load(struct sm_aws_config *config, struct sm_error *err);
void sm_aws_config_free(struct sm_aws_config *config);

/* Returns the profile's value of `key` in `file`, or null. A nested key is given as
 * "s3.addressing_style". */
const char *sm_aws_config_get_from_file(const struct sm_aws_config *config, enum sm_aws_file file,
                                        const char *key);
/* Returns the value of the environment `variable`, which may be null, or else the profile's value
 * of `key` in either file, or null. */
const char *sm_aws_config_get(const struct sm_aws_config *config, const char *variable,
                              const char *key);

const char *sm_aws_config_get_region(const struct sm_aws_config *config);

enum sm_aws_service { SM_AWS_S3, SM_AWS_STS };

/* Returns the URL that is configured for `service`, or null. */
const char *sm_aws_config_get_endpoint(const struct sm_aws_config *config,
                                       enum sm_aws_service service);
/* Appends the URL of `service`: the configured one without a final '/', or AWS's in `region`. */
void sm_aws_config_format_endpoint(const struct sm_aws_config *config, enum sm_aws_service service,
                                   const char *region, struct sm_buffer *url);
