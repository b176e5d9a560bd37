/* Recognition and redaction of the URLs that may stand for a path. */
#pragma once

#include "base/buffer.h"

enum sm_url_scheme {
    SM_URL_NONE, /* a local path, or a scheme that is not supported */
    SM_URL_HTTP, /* http:// or https:// */
    SM_URL_S3,
};

enum sm_url_scheme sm_url_get_scheme(const char *text);

/* Pointers into a URL. Each part ends where the next starts. */
struct sm_url_parts {
    const char *authority; /* after "://"; the user name, password and '@', if there are any */
    const char *host;      /* with the port */
    const char *path;      /* with the query and the fragment */
};

/* `url` must have a supported scheme. */
struct sm_url_parts sm_url_parse(const char *url);

/* Copies `text` to `out`, without a URL's user name and password, or an HTTP URL's query and
 * fragment. The result is never longer than `text`, and is truncated to `out_size`. Returns `out`.
 */
const char *sm_url_redact(char *out, size_t out_size, const char *text);

/* The result is valid until the end of the enclosing block. */
#define SM_REDACTED(text) sm_url_redact((char[2048]){}, 2048, text)
