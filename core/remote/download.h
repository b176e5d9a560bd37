/* Delivers the body of a 2xx response to the destination in a request. It checks that each attempt
 * has the requested range of the same version of the object, and resumes after an interruption. */
#pragma once

#include "remote/transfer.h"

struct sm_download {
    const struct sm_http_request *request;
    struct sm_http_response *response;
    size_t initial_output_size; /* of request->output */

    /* The rest is valid once a response has been accepted. Offsets are in the object. */
    uint64_t start_offset;
    uint64_t end_offset;                    /* or SM_HTTP_UNKNOWN_SIZE */
    uint64_t receive_offset;                /* of the next byte of the current response */
    struct sm_http_response first_response; /* the version that a resumed download must have */
    bool is_partial;                        /* that response carried a range */
};

/* Appends the Range header and the precondition for the next attempt. Returns 0, or -1. */
SM_MUST_USE int sm_download_add_headers(const struct sm_download *download, sm_string_list *headers,
                                        struct sm_error *err);

/* Call these in order for each 2xx response, while they return SM_TRANSFER_CONTINUE. The last is
 * for a body that ended without a transport error. */
enum sm_transfer_status sm_download_accept_head(struct sm_download *download,
                                                const struct sm_transfer *transfer,
                                                struct sm_error *err);
enum sm_transfer_status sm_download_write(struct sm_download *download, struct sm_bytes bytes,
                                          struct sm_error *err);
enum sm_transfer_status sm_download_finish(struct sm_download *download, struct sm_error *err);

/* Prepares for another attempt, by discarding what was delivered if that cannot be resumed. Returns
 * false if a writer has it already. */
bool sm_download_prepare_retry(struct sm_download *download);
