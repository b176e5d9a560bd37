#include "remote/libraries.h"

#include "base/shared_library.h"
#include "base/url.h"

#include <pthread.h>
#include <stdio.h>

#define ROW(name) {#name, offsetof(struct sm_remote_libraries, name)},

static const struct sm_symbol curl_symbols[] = {SM_CURL_FUNCTIONS(ROW)};
static const struct sm_symbol expat_symbols[] = {SM_EXPAT_FUNCTIONS(ROW)};
static const struct sm_symbol nettle_symbols[] = {SM_NETTLE_FUNCTIONS(ROW)};

/* Written once, by load_libraries. */
static struct sm_remote_libraries functions;
static char failure[512];

const struct sm_remote_libraries *const sm_libraries = &functions;

static void load_libraries()
{
    const char *message =
        sm_load_shared_library(SM_LIBCURL_SONAME, curl_symbols, SM_COUNT(curl_symbols), &functions);
    if (!message)
        message = sm_load_shared_library(SM_LIBEXPAT_SONAME, expat_symbols, SM_COUNT(expat_symbols),
                                         &functions);
    if (!message)
        message = sm_load_shared_library(SM_LIBNETTLE_SONAME, nettle_symbols,
                                         SM_COUNT(nettle_symbols), &functions);
    if (!message && functions.curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        message = "curl_global_init failed";
    if (message)
        (void)snprintf(failure, sizeof failure, "%s", message);
}

int sm_remote_load_libraries(const char *url, struct sm_error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, load_libraries);
    if (*failure)
        return sm_fail_in(err, ENOTSUP, SM_REDACTED(url),
                          "a URL needs the shared libraries libcurl, libexpat and libnettle: %s",
                          SM_ESCAPED(failure));
    return 0;
}
