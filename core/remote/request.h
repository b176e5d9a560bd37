/* Requests to HTTP servers and S3, with connection reuse, signing, redirects and retries.
 *
 * A store reads no file and loads no library before its first request. No thread outlives a call.
 * After fork(2), the child opens connections of its own; no request may be running during the fork.
 */
#pragma once

#include "remote/http_message.h"
#include "splitmount_store.h"

/* Sends `request` and receives the response. Any number of threads may call it at once, each on a
 * connection of its own. `response` may be null.
 *
 * Timeouts, resets, short bodies, wrong ranges, 408, 429, 5xx, S3's 409 for concurrent conditional
 * writes, and an S3 error in the body of a 200 response to POST are retried with jittered backoff.
 * An interrupted GET resumes where it stopped, on the same version of the object. A stored
 * Content-Encoding is not decoded.
 *
 * A range is short only at the end of the object; one from offset 0 of an empty object succeeds.
 * If the server ignores Range, the status is 200: a range from offset 0 is delivered all the same,
 * and any other fails with ENOTSUP, unless it is a suffix that covers the whole object.
 *
 * Returns 0 for a 2xx status. Otherwise returns -1 with the writer's error, or with a message that
 * has the redacted URL, the status and the server's error code, and with ENOENT (404, 410), EACCES
 * (401, 403, no credentials), ESTALE (412), ERANGE (416), ECANCELED, ENOTSUP, EINVAL or EIO. The
 * code is never EBADMSG, which would be recorded as corruption. */
SM_MUST_USE int sm_remote_send_request(struct sm_store *store,
                                       const struct sm_http_request *request,
                                       struct sm_http_response *response, struct sm_error *err);
