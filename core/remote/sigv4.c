#include "remote/sigv4.h"

#include "base/compare.h"
#include "base/url.h"
#include "remote/libraries.h"

#include <ctype.h>
#include <stdio.h>

static void format_hex(const uint8_t digest[SHA256_DIGEST_SIZE], char hex[SM_SHA256_HEX_SIZE])
{
    for (size_t i = 0; i < SHA256_DIGEST_SIZE; i++)
        (void)snprintf(hex + 2 * i, 3, "%02x", digest[i]);
}

int sm_sigv4_hash_body(const struct sm_http_request *request, char hash[SM_SHA256_HEX_SIZE],
                       struct sm_error *err)
{
    struct sha256_ctx state;
    uint8_t chunk[32 * SM_KIB], digest[SHA256_DIGEST_SIZE];

    sm_libraries->nettle_sha256_init(&state);
    for (uint64_t offset = 0; offset < request->body_size; offset += sizeof chunk) {
        size_t size = MIN(sizeof chunk, request->body_size - offset);
        if (sm_http_read_body(request, chunk, size, offset, err) < 0)
            return -1;
        if (sm_http_is_cancelled(request))
            return sm_fail(err, ECANCELED, "cancelled");
        sm_libraries->nettle_sha256_update(&state, size, chunk);
    }
    sm_libraries->nettle_sha256_digest(&state, sizeof digest, digest);
    format_hex(digest, hash);
    return 0;
}

/* `digest` may be `key`. */
static void compute_hmac(const void *key, size_t key_size, const char *text,
                         uint8_t digest[SHA256_DIGEST_SIZE])
{
    struct hmac_sha256_ctx state;

    sm_libraries->nettle_hmac_sha256_set_key(&state, key_size, key);
    sm_libraries->nettle_hmac_sha256_update(&state, strlen(text), (const uint8_t *)text);
    sm_libraries->nettle_hmac_sha256_digest(&state, SHA256_DIGEST_SIZE, digest);
}

/* Compares two lines of the form "name: value" by name. */
static int compare_header_names(const void *first_address, const void *second_address)
{
    const char *first = *(char *const *)first_address, *second = *(char *const *)second_address;

    return sm_bytes_compare((struct sm_bytes){first, strcspn(first, ":")},
                            (struct sm_bytes){second, strcspn(second, ":")});
}

/* Appends the canonical headers to `canonical`, and their names to `names`. */
static void canonicalize_headers(sm_string_list *headers, struct sm_buffer *canonical,
                                 struct sm_buffer *names)
{
    for (size_t i = 0; i < headers->count; i++)
        for (char *letter = headers->items[i]; *letter != ':'; letter++)
            *letter = (char)tolower((unsigned char)*letter);
    qsort(headers->items, headers->count, sizeof *headers->items, compare_header_names);
    for (size_t i = 0; i < headers->count; i++) {
        const char *line = headers->items[i];
        if (strncmp(line, "host:", 5) != 0 && strncmp(line, "x-amz-", 6) != 0 &&
            strncmp(line, "content-", 8) != 0)
            continue;
        int name_size = (int)strcspn(line, ":");
        sm_buffer_printf(names, "%s%.*s", names->size ? ";" : "", name_size, line);
        sm_buffer_printf(canonical, "%.*s:", name_size, line);
        /* The value is trimmed, and each run of spaces in it becomes one. */
        const char *word = line + name_size + 1, *separator = "";
        while (*(word += strspn(word, " \t"))) {
            int word_size = (int)strcspn(word, " \t");
            sm_buffer_printf(canonical, "%s%.*s", separator, word_size, word);
            word += word_size;
            separator = " ";
        }
        sm_buffer_printf(canonical, "\n");
    }
}

static int add_authorization(const struct sm_sigv4_request *request,
                             const struct sm_aws_credentials *credentials, const char *timestamp,
                             const char *path, sm_string_list *headers, struct sm_error *err)
{
    SM_AUTO_FREE struct sm_buffer canonical = {}, names = {}, secret = {}, text = {};
    const char *query = strchrnul(path, '?');
    char date[9] = {}, hash[SM_SHA256_HEX_SIZE];
    uint8_t key[SHA256_DIGEST_SIZE];

    memcpy(date, timestamp, 8);
    sm_buffer_printf(&canonical, "%s\n%.*s\n%s\n", request->method, (int)(query - path), path,
                     query + (*query == '?'));
    canonicalize_headers(headers, &canonical, &names);
    sm_buffer_printf(&secret, "AWS4%s", credentials->secret_access_key);
    if (sm_buffer_check(&names, err) < 0 || sm_buffer_check(&secret, err) < 0)
        return -1;
    sm_buffer_printf(&canonical, "\n%s\n%s", names.data, request->payload_hash);
    struct sm_http_request hashed = {.body = canonical.data, .body_size = canonical.size};
    if (sm_buffer_check(&canonical, err) < 0 || sm_sigv4_hash_body(&hashed, hash, err) < 0)
        return -1;
    sm_buffer_printf(&text, "AWS4-HMAC-SHA256\n%s\n%s/%s/s3/aws4_request\n%s", timestamp, date,
                     request->region, hash);
    if (sm_buffer_check(&text, err) < 0)
        return -1;

    const char *inputs[] = {request->region, "s3", "aws4_request", text.data};
    compute_hmac(secret.data, secret.size, date, key);
    for (size_t i = 0; i < SM_COUNT(inputs); i++)
        compute_hmac(key, sizeof key, inputs[i], key);
    format_hex(key, hash);
    text.size = 0;
    sm_buffer_printf(&text,
                     "AWS4-HMAC-SHA256 Credential=%s/%s/%s/s3/aws4_request, SignedHeaders=%s, "
                     "Signature=%s",
                     credentials->access_key_id, date, request->region, names.data, hash);
    if (sm_buffer_check(&text, err) < 0)
        return -1;
    return sm_http_add_header(headers, "authorization", text.data, err);
}

int sm_sigv4_sign_request(const struct sm_sigv4_request *request,
                          const struct sm_aws_credentials *credentials, sm_string_list *headers,
                          struct sm_error *err)
{
    struct sm_url_parts url = sm_url_parse(request->url);
    char host[512], timestamp[32];
    time_t now = time(nullptr);

    (void)snprintf(host, sizeof host, "%.*s", (int)(url.path - url.host), url.host);
    (void)strftime(timestamp, sizeof timestamp, "%Y%m%dT%H%M%SZ", gmtime_r(&now, &(struct tm){}));
    if (sm_http_add_header(headers, "host", host, err) < 0 ||
        sm_http_add_header(headers, "x-amz-date", timestamp, err) < 0 ||
        sm_http_add_header(headers, "x-amz-content-sha256", request->payload_hash, err) < 0)
        return -1;
    if (credentials->session_token &&
        sm_http_add_header(headers, "x-amz-security-token", credentials->session_token, err) < 0)
        return -1;
    return add_authorization(request, credentials, timestamp, url.path, headers, err);
}
