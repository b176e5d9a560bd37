/* Reads the XML documents that S3 and STS return, with libexpat. The libraries must be loaded. */
#pragma once

#include "base/buffer.h"

/* Called at the end of each element, so children come before their parent. `path` has the names
 * from the root, as in "ListBucketResult/Contents/Key". `text` is the content of an element that
 * has no children. Returns 0, or -1 with `err` filled. */
typedef int sm_xml_visitor(void *context, const char *path, const char *text, struct sm_error *err);

/* Returns 0, or -1 with the error of `visit`, or with EIO and a message that names `url` if
 * `document` is not well-formed. */
SM_MUST_USE int sm_xml_visit_fields(struct sm_bytes document, const char *url,
                                    sm_xml_visitor *visit, void *context, struct sm_error *err);

/* Copies the text of the first element at `path` to `out`. Returns false, with `out` empty, if
 * there is none or it does not fit. */
bool sm_xml_find_field(struct sm_bytes document, const char *path, char *out, size_t out_size);
