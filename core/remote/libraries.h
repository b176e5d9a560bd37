/* libcurl, libexpat and Nettle, loaded on first use. Linking them would load about thirty libraries
 * at every start. */
#pragma once

#include "base/error.h"

#include <curl/curl.h>
#include <expat.h>
#include <nettle/hmac.h>
#include <nettle/sha2.h>

#define SM_CURL_FUNCTIONS(CALL)                                                                    \
    CALL(curl_global_init)                                                                         \
    CALL(curl_version_info)                                                                        \
    CALL(curl_getdate)                                                                             \
    CALL(curl_easy_init)                                                                           \
    CALL(curl_easy_reset)                                                                          \
    CALL(curl_easy_setopt)                                                                         \
    CALL(curl_easy_getinfo)                                                                        \
    CALL(curl_easy_header)                                                                         \
    CALL(curl_easy_strerror)                                                                       \
    CALL(curl_easy_cleanup)                                                                        \
    CALL(curl_multi_init)                                                                          \
    CALL(curl_multi_add_handle)                                                                    \
    CALL(curl_multi_perform)                                                                       \
    CALL(curl_multi_poll)                                                                          \
    CALL(curl_multi_info_read)                                                                     \
    CALL(curl_multi_remove_handle)                                                                 \
    CALL(curl_multi_cleanup)                                                                       \
    CALL(curl_slist_append)                                                                        \
    CALL(curl_slist_free_all)

#define SM_EXPAT_FUNCTIONS(CALL)                                                                   \
    CALL(XML_ParserCreate)                                                                         \
    CALL(XML_SetUserData)                                                                          \
    CALL(XML_SetElementHandler)                                                                    \
    CALL(XML_SetCharacterDataHandler)                                                              \
    CALL(XML_Parse)                                                                                \
    CALL(XML_ParserFree)

#define SM_NETTLE_FUNCTIONS(CALL)                                                                  \
    CALL(nettle_sha256_init)                                                                       \
    CALL(nettle_sha256_update)                                                                     \
    CALL(nettle_sha256_digest)                                                                     \
    CALL(nettle_hmac_sha256_set_key)                                                               \
    CALL(nettle_hmac_sha256_update)                                                                \
    CALL(nettle_hmac_sha256_digest)

/* curl.h wraps these two in macros that check the types of their arguments. */
#undef curl_easy_setopt
#undef curl_easy_getinfo

/* NOLINTNEXTLINE(bugprone-macro-parentheses): it is being declared */
#define SM_REMOTE_FIELD(name) typeof(name) *name;

struct sm_remote_libraries {
    SM_CURL_FUNCTIONS(SM_REMOTE_FIELD)
    SM_EXPAT_FUNCTIONS(SM_REMOTE_FIELD)
    SM_NETTLE_FUNCTIONS(SM_REMOTE_FIELD)
};

/* Valid once sm_remote_load_libraries has succeeded. */
extern const struct sm_remote_libraries *const sm_libraries;

/* Thread-safe. Returns 0, or -1 with ENOTSUP and a message that names `url`. */
SM_MUST_USE int sm_remote_load_libraries(const char *url, struct sm_error *err);
