#include "base/url.h"

#include <stdio.h>
#include <strings.h>

static bool has_prefix(const char *text, const char *prefix)
{
    return strncasecmp(text, prefix, strlen(prefix)) == 0;
}

enum sm_url_scheme sm_url_get_scheme(const char *text)
{
    if (has_prefix(text, "s3://"))
        return SM_URL_S3;
    return has_prefix(text, "http://") || has_prefix(text, "https://") ? SM_URL_HTTP : SM_URL_NONE;
}

struct sm_url_parts sm_url_parse(const char *url)
{
    const char *authority = url + strcspn(url, ":") + strlen("://");
    size_t size = strcspn(authority, "/?#");
    const char *at_sign = memrchr(authority, '@', size), *colon = memchr(authority, ':', size);

    /* What follows the colon is no port, so it is a password with an unescaped '/', '?' or '#'. */
    if (!at_sign && colon && *authority != '[' &&
        colon + 1 + strspn(colon + 1, "0123456789") < authority + size)
        at_sign = strrchr(authority, '@');
    const char *host = at_sign ? at_sign + 1 : authority;
    return (struct sm_url_parts){authority, host, host + strcspn(host, "/?#")};
}

const char *sm_url_redact(char *out, size_t out_size, const char *text)
{
    enum sm_url_scheme scheme = sm_url_get_scheme(text);

    if (scheme == SM_URL_NONE) {
        (void)snprintf(out, out_size, "%s", text);
        return out;
    }
    struct sm_url_parts parts = sm_url_parse(text);
    (void)snprintf(out, out_size, "%.*s%.*s", (int)(parts.authority - text), text,
                   (int)strcspn(parts.host, scheme == SM_URL_HTTP ? "?#" : ""), parts.host);
    return out;
}
