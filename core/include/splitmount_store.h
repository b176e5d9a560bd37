/* libsplitmount: whole objects in S3, for programs that write their results there. A `url` is
 * s3://BUCKET/KEY, with KEY not percent-encoded. The configuration is the AWS CLI's, and transient
 * failures are retried. Functions that return int return -1 with `err` filled on failure, and
 * otherwise 0 unless stated. Any number of threads may use a store at once. */
#ifndef SPLITMOUNT_STORE_H
#define SPLITMOUNT_STORE_H

#include "splitmount.h"

#ifdef __cplusplus
extern "C" {
#endif

struct sm_store;

/* Makes no request. If `is_anonymous`, requests are not signed. */
SM_API SM_MUST_USE struct sm_store *sm_store_open(bool is_anonymous, struct sm_error *err);
SM_API void sm_store_close(struct sm_store *store);

/* Writes the object to `writer`. Returns 1, or 0 if there is no such key. */
SM_API SM_MUST_USE int sm_store_get(struct sm_store *store, const char *url,
                                    struct sm_writer writer, struct sm_error *err);

/* Returns 1 and sets `*size`, unless `size` is NULL; or returns 0 if there is no such key. */
SM_API SM_MUST_USE int sm_store_get_size(struct sm_store *store, const char *url, uint64_t *size,
                                         struct sm_error *err);

/* Calls `visit` with the rest of each key that starts with `url`. Unless `is_recursive`, keys with
 * a further '/' are given once, up to and including it. `visit` returns 0 to continue, 1 to stop,
 * or -1 with `err` filled. */
SM_API SM_MUST_USE int sm_store_list(struct sm_store *store, const char *url, bool is_recursive,
                                     int (*visit)(void *context, const char *suffix,
                                                  struct sm_error *err),
                                     void *context, struct sm_error *err);

/* Creates or replaces the object, in one request. */
SM_API SM_MUST_USE int sm_store_put(struct sm_store *store, const char *url, struct sm_bytes bytes,
                                    struct sm_error *err);

/* As sm_store_put, unless the key exists. Returns 1 if this call created the object, or 0. */
SM_API SM_MUST_USE int sm_store_put_if_absent(struct sm_store *store, const char *url,
                                              struct sm_bytes bytes, struct sm_error *err);

/* Creates or replaces the object with the regular file `fd`. It appears whole or not at all. A
 * large file takes a multipart upload, which is aborted on failure. */
SM_API SM_MUST_USE int sm_store_upload(struct sm_store *store, const char *url, int fd,
                                       struct sm_error *err);

/* Copies the object on the server. Returns 1, or 0 if `from_url` is missing. Fails with EFBIG if
 * the server refuses its size, as S3 does above 5 GiB. */
SM_API SM_MUST_USE int sm_store_copy(struct sm_store *store, const char *from_url,
                                     const char *to_url, struct sm_error *err);

/* Makes current and future sm_store_upload calls fail with ECANCELED. */
SM_API void sm_store_cancel_uploads(struct sm_store *store);

/* Succeeds also if there is no such key. */
SM_API SM_MUST_USE int sm_store_remove(struct sm_store *store, const char *url,
                                       struct sm_error *err);

#ifdef __cplusplus
}
#endif

#endif
