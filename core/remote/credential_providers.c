/* Each get_from function returns as sm_aws_credentials_find does, for one source. */
#include "remote/credential_providers.h"

#include "base/io.h"
#include "base/url.h"
#include "remote/aws_encoding.h"
#include "remote/credential_process.h"
#include "remote/http.h"
#include "remote/xml_fields.h"

#include <arpa/inet.h>
#include <cjson/cJSON.h>
#include <ctype.h>
#include <stdio.h>
#include <strings.h>

enum credential_field { KEY_ID, SECRET_KEY, SESSION_TOKEN, EXPIRATION, FIELD_COUNT };

void sm_aws_credentials_free(struct sm_aws_credentials *credentials)
{
    free(credentials->access_key_id);
    free(credentials->secret_access_key);
    free(credentials->session_token);
    *credentials = (struct sm_aws_credentials){};
}

/* Copies `values`, of which the last two may be null. Returns 1, or -1. */
static int store_credentials(const char *const values[FIELD_COUNT], const char *source,
                             struct sm_aws_credentials *credentials, struct sm_error *err)
{
    if (!values[KEY_ID] || !values[SECRET_KEY])
        return sm_fail(err, EACCES, "the AWS credentials from %s have no %s", source,
                       values[KEY_ID] ? "secret access key" : "access key ID");
    if (values[EXPIRATION] &&
        (credentials->expiry_time = sm_parse_timestamp(values[EXPIRATION])) <= 0)
        return sm_fail(err, EACCES, "the AWS credentials from %s have an invalid expiration time",
                       source);
    if (!(credentials->access_key_id = sm_copy_string(values[KEY_ID], err)) ||
        !(credentials->secret_access_key = sm_copy_string(values[SECRET_KEY], err)))
        return -1;
    if (values[SESSION_TOKEN] && *values[SESSION_TOKEN] &&
        !(credentials->session_token = sm_copy_string(values[SESSION_TOKEN], err)))
        return -1;
    return 1;
}

static int parse_json_credentials(const struct sm_buffer *document, const char *token_name,
                                  const char *source, struct sm_aws_credentials *credentials,
                                  struct sm_error *err)
{
    const char *names[] = {"AccessKeyId", "SecretAccessKey", token_name, "Expiration"};
    const char *values[FIELD_COUNT];
    cJSON *root = cJSON_ParseWithLength(document->data, document->size);

    if (!root)
        return sm_fail(err, EACCES, "the AWS credentials from %s are not JSON", source);
    for (size_t i = 0; i < FIELD_COUNT; i++)
        values[i] = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(root, names[i]));
    int result = store_credentials(values, source, credentials, err);
    cJSON_Delete(root);
    return result;
}

/* Reads the file at `path`, without trailing whitespace. */
static int read_token_file(const char *path, struct sm_buffer *token, struct sm_error *err)
{
    if (sm_read_file(path, token, err) < 0)
        return -1;
    while (token->size && isspace((unsigned char)token->data[token->size - 1]))
        token->data[--token->size] = '\0';
    return 0;
}

/* ---- Environment and profile ---- */

static int get_from_environment(struct sm_aws_credentials *credentials, struct sm_error *err)
{
    const char *values[] = {sm_get_environment_value("AWS_ACCESS_KEY_ID"),
                            sm_get_environment_value("AWS_SECRET_ACCESS_KEY"),
                            sm_get_environment_value("AWS_SESSION_TOKEN"),
                            sm_get_environment_value("AWS_CREDENTIAL_EXPIRATION")};

    return values[KEY_ID] ? store_credentials(values, "the environment", credentials, err) : 0;
}

static int get_from_file(const struct sm_aws_config *config, enum sm_aws_file file,
                         struct sm_aws_credentials *credentials, struct sm_error *err)
{
    const char *values[] = {sm_aws_config_get_from_file(config, file, "aws_access_key_id"),
                            sm_aws_config_get_from_file(config, file, "aws_secret_access_key"),
                            sm_aws_config_get_from_file(config, file, "aws_session_token"),
                            nullptr};

    return values[KEY_ID] ? store_credentials(values, "the profile", credentials, err) : 0;
}

static int get_from_process(const struct sm_credential_context *context,
                            struct sm_aws_credentials *credentials, struct sm_error *err)
{
    const char *command = sm_aws_config_get(context->config, nullptr, "credential_process");
    SM_AUTO_FREE struct sm_buffer output = {};

    if (!command)
        return 0;
    if (sm_run_credential_process(command, context->cancelled, &output, err) < 0)
        return -1;
    return parse_json_credentials(&output, "SessionToken", "the credential_process", credentials,
                                  err);
}

/* ---- Sources that need the AWS CLI ---- */

/* Fails if the profile has `key`: a later source would give another identity than the CLI's. */
static int refuse_setting(const struct sm_aws_config *config, const char *key, struct sm_error *err)
{
    if (!sm_aws_config_get(config, nullptr, key))
        return 0;
    const char *name = SM_ESCAPED(config->profile_name);
    return sm_fail(
        err, EACCES,
        "the AWS profile '%s' has %s, which needs the AWS CLI; add a [profile "
        "splitmount] with 'credential_process = aws configure export-credentials "
        "--profile %s --format process' to ~/.aws/config, and set AWS_PROFILE=splitmount",
        name, key, name);
}

/* ---- Web identity ---- */

static bool handle_sts_error(void *, const struct sm_transfer *, struct sm_bytes body,
                             struct sm_http_response *response, const char **remedy)
{
    char *code = response->error_code;

    (void)sm_xml_find_field(body, "ErrorResponse/Error/Code", code, sizeof response->error_code);
    *remedy = "check the role and the web identity token";
    return strcmp(code, "IDPCommunicationError") == 0 || strcmp(code, "Throttling") == 0;
}

static int parse_sts_credentials(const struct sm_buffer *document,
                                 struct sm_aws_credentials *credentials, struct sm_error *err)
{
    static const char *const names[] = {"AccessKeyId", "SecretAccessKey", "SessionToken",
                                        "Expiration"};
    size_t capacity = document->size + 1;
    SM_AUTO_FREE char *storage = sm_new(FIELD_COUNT, capacity, err);
    const char *values[FIELD_COUNT] = {};

    if (!storage)
        return -1;
    for (size_t i = 0; i < FIELD_COUNT; i++) {
        char path[128];
        (void)snprintf(path, sizeof path,
                       "AssumeRoleWithWebIdentityResponse/AssumeRoleWithWebIdentityResult/"
                       "Credentials/%s",
                       names[i]);
        if (sm_xml_find_field(sm_buffer_get_bytes(document), path, storage + i * capacity,
                              capacity))
            values[i] = storage + i * capacity;
    }
    return store_credentials(values, "STS", credentials, err);
}

static int get_from_web_identity(const struct sm_credential_context *context,
                                 struct sm_aws_credentials *credentials, struct sm_error *err)
{
    const struct sm_aws_config *config = context->config;
    const char *path =
        sm_aws_config_get(config, "AWS_WEB_IDENTITY_TOKEN_FILE", "web_identity_token_file");
    const char *role = sm_aws_config_get(config, "AWS_ROLE_ARN", "role_arn");
    const char *session = sm_aws_config_get(config, "AWS_ROLE_SESSION_NAME", "role_session_name");
    SM_AUTO_FREE struct sm_buffer token = {}, form = {}, url = {}, document = {};

    if (!path)
        return 0;
    if (!role)
        return sm_fail(err, EACCES, "a web identity token needs a role; set AWS_ROLE_ARN");
    if (read_token_file(path, &token, err) < 0)
        return -1;
    sm_buffer_printf(&form, "Action=AssumeRoleWithWebIdentity&Version=2011-06-15&RoleArn=");
    sm_percent_encode(&form, role, "");
    sm_buffer_printf(&form, "&RoleSessionName=");
    sm_percent_encode(&form, session ? session : "splitmount", "");
    sm_buffer_printf(&form, "&WebIdentityToken=");
    sm_percent_encode(&form, token.data, "");
    sm_aws_config_format_endpoint(config, SM_AWS_STS, sm_aws_config_get_region(config), &url);
    sm_buffer_printf(&url, "/");

    struct sm_http_protocol protocol = {
        .handle_error = handle_sts_error,
        .refuses_redirects = true,
        .ca_bundle = sm_aws_config_get(config, "AWS_CA_BUNDLE", "ca_bundle"),
    };
    struct sm_http_request request = {
        .method = "POST",
        .url = url.data,
        .headers =
            (struct sm_http_field[]){{"content-type", "application/x-www-form-urlencoded"}, {}},
        .body = form.data,
        .body_size = form.size,
        .output = &document,
        .cancelled = context->cancelled,
    };
    if (sm_buffer_check(&form, err) < 0 || sm_buffer_check(&url, err) < 0 ||
        sm_http_send_request(context->pool, &protocol, &request, nullptr, err) < 0)
        return -1;
    return parse_sts_credentials(&document, credentials, err);
}

/* ---- Container endpoint ---- */

/* Whether the host of the HTTP `url` is a loopback address, or the agent of ECS or EKS. */
static bool has_local_host(const char *url)
{
    static const char *const hosts[] = {"localhost", "[::1]", "169.254.170.2", "169.254.170.23",
                                        "[fd00:ec2::23]"};
    const char *authority = sm_url_parse(url).authority;
    size_t size = *authority == '[' ? strcspn(authority, "]") + 1 : strcspn(authority, ":/?#");
    char host[32];
    struct in_addr address;

    if (size >= sizeof host || memchr(authority, '@', strcspn(authority, "/?#")))
        return false;
    (void)snprintf(host, sizeof host, "%.*s", (int)size, authority);
    for (size_t i = 0; i < SM_COUNT(hosts); i++)
        if (strcmp(host, hosts[i]) == 0)
            return true;
    return inet_pton(AF_INET, host, &address) == 1 && ntohl(address.s_addr) >> 24 == IN_LOOPBACKNET;
}

int sm_aws_format_container_url(struct sm_buffer *url, struct sm_error *err)
{
    const char *relative = sm_get_environment_value("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");
    const char *full = sm_get_environment_value("AWS_CONTAINER_CREDENTIALS_FULL_URI");

    if (!relative && !full)
        return 0;
    sm_buffer_printf(url, "%s%s", relative ? "http://169.254.170.2" : "",
                     relative ? relative : full);
    if (sm_buffer_check(url, err) < 0)
        return -1;
    if (sm_url_get_scheme(url->data) != SM_URL_HTTP ||
        (strncasecmp(url->data, "https:", 6) != 0 && !has_local_host(url->data)))
        return sm_fail(err, EACCES,
                       "the container's credential endpoint must use https://, a loopback address "
                       "or the container agent; check AWS_CONTAINER_CREDENTIALS_FULL_URI");
    return 1;
}

static int get_from_container(const struct sm_credential_context *context,
                              struct sm_aws_credentials *credentials, struct sm_error *err)
{
    const char *token_path = sm_get_environment_value("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE");
    SM_AUTO_FREE struct sm_buffer url = {}, token_file = {}, document = {};
    int has_url = sm_aws_format_container_url(&url, err);

    if (has_url <= 0)
        return has_url;
    if (token_path && read_token_file(token_path, &token_file, err) < 0)
        return -1;
    const char *token = token_path ? token_file.data
                                   : sm_get_environment_value("AWS_CONTAINER_AUTHORIZATION_TOKEN");
    struct sm_http_protocol protocol = {
        .refuses_redirects = true, .bypasses_proxy = true, .timeout_ms = 5000};
    struct sm_http_field headers[] = {{"authorization", token}, {}};
    struct sm_http_request request = {
        .url = url.data, .headers = headers, .output = &document, .cancelled = context->cancelled};
    if (sm_http_send_request(context->pool, &protocol, &request, nullptr, err) < 0)
        return -1;
    return parse_json_credentials(&document, "Token", "the container endpoint", credentials, err);
}

/* ---- Instance metadata ---- */

void sm_aws_format_metadata_url(const struct sm_aws_config *config, struct sm_buffer *url)
{
    const char *endpoint = sm_aws_config_get(config, "AWS_EC2_METADATA_SERVICE_ENDPOINT",
                                             "ec2_metadata_service_endpoint");
    const char *mode = sm_aws_config_get(config, "AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE",
                                         "ec2_metadata_service_endpoint_mode");

    if (!endpoint)
        endpoint = mode && strcasecmp(mode, "ipv6") == 0 ? "http://[fd00:ec2::254]"
                                                         : "http://169.254.169.254";
    sm_buffer_printf(url, "%s%slatest/", endpoint, strchr(endpoint, '\0')[-1] == '/' ? "" : "/");
}

/* Sends `request` to `path` followed by `name`. Returns the status, 0 if there was no response, or
 * -1 if it was cancelled or memory ran out. */
static int query_metadata(const struct sm_credential_context *context, const char *path,
                          const char *name, struct sm_http_request request, struct sm_error *err)
{
    /* Away from EC2 nothing answers, so the wait must be short. */
    struct sm_http_protocol protocol = {
        .refuses_redirects = true, .bypasses_proxy = true, .max_attempts = 2, .timeout_ms = 1000};
    struct sm_http_response response = {};
    SM_AUTO_FREE struct sm_buffer url = {};

    sm_aws_format_metadata_url(context->config, &url);
    sm_buffer_printf(&url, "%s", path);
    sm_percent_encode(&url, name, "+=,@");
    request.url = url.data;
    request.cancelled = context->cancelled;
    if (sm_buffer_check(&url, err) < 0)
        return -1;
    int result = sm_http_send_request(context->pool, &protocol, &request, &response, err);
    if (result < 0 && (err->code == ECANCELED || err->code == ENOMEM))
        return -1;
    return result < 0 && response.status == 200 ? 0 : response.status;
}

static int get_from_instance_metadata(const struct sm_credential_context *context,
                                      struct sm_aws_credentials *credentials, struct sm_error *err)
{
    static const char roles_path[] = "meta-data/iam/security-credentials/";
    const char *disabled = sm_get_environment_value("AWS_EC2_METADATA_DISABLED");
    struct sm_http_field headers[] = {{"x-aws-ec2-metadata-token-ttl-seconds", "300"}, {}};
    SM_AUTO_FREE struct sm_buffer token = {}, role = {}, document = {};
    struct sm_http_request request = {.method = "PUT", .headers = headers, .output = &token};

    if (disabled && strcasecmp(disabled, "true") == 0)
        return 0;
    int status = query_metadata(context, "api/token", "", request, err);
    /* Without a token, as in a container that is too many hops away, IMDSv1 may still answer. */
    headers[0] =
        (struct sm_http_field){"x-aws-ec2-metadata-token", status == 200 ? token.data : nullptr};
    request = (struct sm_http_request){.headers = headers, .output = &role};
    if (status >= 0)
        status = query_metadata(context, roles_path, "", request, err);
    request.output = &document;
    if (status == 200 && role.data)
        status =
            query_metadata(context, roles_path, strsep(&(char *){role.data}, "\n"), request, err);
    if (status != 200)
        return MIN(status, 0);
    return parse_json_credentials(&document, "Token", "instance metadata", credentials, err);
}

/* ---- Precedence ---- */

int sm_aws_credentials_find(const struct sm_credential_context *context,
                            struct sm_aws_credentials *credentials, struct sm_error *err)
{
    const struct sm_aws_config *config = context->config;
    int found = get_from_environment(credentials, err);

    if (found == 0 && !sm_aws_config_get(config, nullptr, "web_identity_token_file"))
        found = refuse_setting(config, "role_arn", err);
    if (found == 0)
        found = get_from_web_identity(context, credentials, err);
    if (found == 0)
        found = refuse_setting(config, "sso_role_name", err);
    if (found == 0)
        found = get_from_file(config, SM_AWS_CREDENTIALS_FILE, credentials, err);
    if (found == 0)
        found = refuse_setting(config, "login_session", err);
    if (found == 0)
        found = get_from_process(context, credentials, err);
    if (found == 0)
        found = get_from_file(config, SM_AWS_CONFIG_FILE, credentials, err);
    if (found == 0)
        found = get_from_container(context, credentials, err);
    return found == 0 ? get_from_instance_metadata(context, credentials, err) : found;
}
