/* The parts of core/remote that need no server. Default endpoints are only formatted here: nothing
 * in this file opens a connection. */
#include "base/url.h"
#include "remote/aws_encoding.h"
#include "remote/credential_providers.h"
#include "remote/s3_url.h"
#include "support/fixture.h"

#include <stdio.h>
#include <unistd.h>

static void clear_aws_variables()
{
    for (char **entry = environ; *entry;) {
        char name[256];

        (void)snprintf(name, sizeof name, "%.*s", (int)strcspn(*entry, "="), *entry);
        entry = strncmp(name, "AWS_", 4) == 0 && unsetenv(name) == 0 ? environ : entry + 1;
    }
    setenv("AWS_SHARED_CREDENTIALS_FILE", "/dev/null", true);
}

static struct sm_aws_config load_config(const char *text)
{
    struct sm_aws_config config = {};
    struct sm_error err;

    write_file("config", sm_bytes_of(text));
    setenv("AWS_CONFIG_FILE", "config", true);
    assert_int_equal(sm_aws_config_load(&config, &err), 0);
    return config;
}

static void assert_s3_url(const char *config_text, const char *s3_url, const char *expected)
{
    struct sm_aws_config config = load_config(config_text);
    struct sm_http_request request = {.url = s3_url};
    struct sm_buffer url = {};
    struct sm_error err;
    int result = sm_s3_format_url(&config, sm_aws_config_get_region(&config), &request, &url, &err);

    assert_int_equal(result, expected ? 0 : -1);
    if (expected)
        assert_string_equal(url.data, expected);
    sm_buffer_free(&url);
    sm_aws_config_free(&config);
}

static void test_default_s3_endpoints(void **)
{
    clear_aws_variables();
    assert_s3_url("", "s3://lake/a/../b c+=%\xc3\xa9?",
                  "https://lake.s3.us-east-1.amazonaws.com/a/../b%20c%2B%3D%25%C3%A9%3F");
    assert_s3_url("", "s3://lake", "https://lake.s3.us-east-1.amazonaws.com/");
    assert_s3_url("", "s3://a.b/k", "https://s3.us-east-1.amazonaws.com/a.b/k");
    assert_s3_url("[default]\nregion = cn-north-1", "s3://lake/k",
                  "https://lake.s3.cn-north-1.amazonaws.com.cn/k");
    assert_s3_url("[default]\nregion = a.b/", "s3://lake/k", nullptr);
    assert_s3_url("", "s3://a@b/k", nullptr);
    assert_s3_url("", "s3:///k", nullptr);
}

static void test_configured_s3_endpoints(void **)
{
    clear_aws_variables();
    const char *services = "[default]\r\nendpoint_url=http://a\r\nservices = local\r\n; comment\n"
                           "[services local]\ns3 =\n  endpoint_url = http://b:1/\n";

    assert_s3_url("[default]\nendpoint_url=http://a", "s3://lake/k", "http://a/lake/k");
    assert_s3_url("[default]\ns3 =\n addressing_style = virtual\nendpoint_url = http://a",
                  "s3://lake/k", "http://lake.a/k");
    assert_s3_url("[default]\nendpoint_url = a:9000", "s3://lake/k", nullptr);
    assert_s3_url(services, "s3://lake/k", "http://b:1/lake/k");
    setenv("AWS_ENDPOINT_URL", "http://c", true);
    assert_s3_url(services, "s3://lake/k", "http://c/lake/k");
    setenv("AWS_ENDPOINT_URL_S3", "http://d", true);
    assert_s3_url(services, "s3://lake/k", "http://d/lake/k");
}

static void test_default_credential_endpoints(void **)
{
    clear_aws_variables();
    struct sm_aws_config config = load_config("");
    struct sm_buffer url = {};
    struct sm_error err;

    sm_aws_format_metadata_url(&config, &url);
    assert_string_equal(url.data, "http://169.254.169.254/latest/");
    url.size = 0;
    sm_aws_config_format_endpoint(&config, SM_AWS_STS, "eu-west-1", &url);
    assert_string_equal(url.data, "https://sts.eu-west-1.amazonaws.com");
    url.size = 0;
    assert_int_equal(sm_aws_format_container_url(&url, &err), 0);
    setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", "http://127.0.0.1.invalid/", true);
    assert_int_equal(sm_aws_format_container_url(&url, &err), -1);
    url.size = 0;
    setenv("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "/v2/id", true);
    assert_int_equal(sm_aws_format_container_url(&url, &err), 1);
    assert_string_equal(url.data, "http://169.254.170.2/v2/id");
    sm_buffer_free(&url);
    sm_aws_config_free(&config);
}

static void test_redaction(void **)
{
    assert_string_equal(SM_REDACTED("https://me:p@ss@host:1/a@b?k=v#f"), "https://host:1/a@b");
    assert_string_equal(SM_REDACTED("HTTP://host?k=a@b"), "HTTP://host");
    assert_string_equal(SM_REDACTED("s3://lake/a@b?c"), "s3://lake/a@b?c");
    assert_string_equal(SM_REDACTED("https://me:pa/s#s@host/a?k"), "https://host/a");
    assert_string_equal(SM_REDACTED("https://host:1/a@b"), "https://host:1/a@b");
    assert_string_equal(SM_REDACTED("s3://id:se/cret@lake/a"), "s3://lake/a");
}

static void test_timestamps(void **)
{
    assert_int_equal(sm_parse_timestamp("2001-09-09T01:46:40Z"), 1'000'000'000);
    assert_int_equal(sm_parse_timestamp("2001-09-09T03:46:40.125+02:00"), 1'000'000'000);
    assert_int_equal(sm_parse_timestamp("2001-09-09"), -1);
}

int main()
{
    const struct CMUnitTest tests[] = {
        scratch_test(test_default_s3_endpoints),
        scratch_test(test_configured_s3_endpoints),
        scratch_test(test_default_credential_endpoints),
        cmocka_unit_test(test_redaction),
        cmocka_unit_test(test_timestamps),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
