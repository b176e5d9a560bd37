#include "remote/s3_url.h"

#include "base/url.h"
#include "remote/aws_encoding.h"

#define HOST_LABEL_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789-"
#define NAME_CHARACTERS HOST_LABEL_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZ_"

struct sm_bytes sm_s3_get_bucket(const char *url)
{
    const char *bucket = url + strlen("s3://");

    return (struct sm_bytes){bucket, strcspn(bucket, "/")};
}

/* The AWS CLI puts the bucket in the host name on AWS, unless that would not match the wildcard
 * certificate, and in the path on any other endpoint. */
static bool is_virtual_hosted(const struct sm_aws_config *config, struct sm_bytes bucket)
{
    const char *style = sm_aws_config_get(config, nullptr, "s3.addressing_style");

    if (strspn(bucket.data, HOST_LABEL_CHARACTERS) != bucket.size || bucket.size > 63)
        return false;
    if (style && strcmp(style, "auto") != 0)
        return strcmp(style, "virtual") == 0;
    return !sm_aws_config_get_endpoint(config, SM_AWS_S3);
}

/* No name needs encoding. */
static void add_query(struct sm_buffer *url, const struct sm_http_field *query)
{
    for (char separator = '?'; query && query->name; query++) {
        if (!query->value)
            continue;
        sm_buffer_printf(url, "%c%s=", separator, query->name);
        sm_percent_encode(url, query->value, "");
        separator = '&';
    }
}

int sm_s3_format_url(const struct sm_aws_config *config, const char *region,
                     const struct sm_http_request *request, struct sm_buffer *url,
                     struct sm_error *err)
{
    const char *configured = sm_aws_config_get_endpoint(config, SM_AWS_S3);
    struct sm_bytes bucket = sm_s3_get_bucket(request->url);
    const char *key = bucket.data + bucket.size + (bucket.data[bucket.size] == '/');
    SM_AUTO_FREE struct sm_buffer endpoint = {};

    if (!bucket.size || strspn(bucket.data, NAME_CHARACTERS ".") != bucket.size)
        return sm_fail(err, EINVAL, "a bucket name has only letters, digits, '.', '-' and '_'");
    if (region[strspn(region, NAME_CHARACTERS)])
        return sm_fail(err, EINVAL, "'%s' is not a region; check AWS_REGION", SM_ESCAPED(region));
    if (configured && (sm_url_get_scheme(configured) != SM_URL_HTTP || strpbrk(configured, "@?#")))
        return sm_fail(err, EINVAL,
                       "the endpoint must be http[s]://HOST[:PORT][/PATH]; check AWS_ENDPOINT_URL");
    sm_aws_config_format_endpoint(config, SM_AWS_S3, region, &endpoint);
    if (sm_buffer_check(&endpoint, err) < 0)
        return -1;
    if (is_virtual_hosted(config, bucket)) {
        const char *host = sm_url_parse(endpoint.data).host;
        sm_buffer_printf(url, "%.*s%.*s.%s/", (int)(host - endpoint.data), endpoint.data,
                         (int)bucket.size, bucket.data, host);
    } else {
        sm_buffer_printf(url, "%s/%.*s%s", endpoint.data, (int)bucket.size, bucket.data,
                         *key ? "/" : "");
    }
    sm_percent_encode(url, key, "/");
    add_query(url, request->query);
    return sm_buffer_check(url, err);
}
