#include "base/base64.h"

#include <resolv.h>

void sm_base64_encode(struct sm_buffer *out, struct sm_bytes bytes)
{
    size_t size = (bytes.size + 2) / 3 * 4;
    char *text = sm_buffer_reserve(out, size + 1);

    if (text && b64_ntop((const uint8_t *)bytes.data, bytes.size, text, size + 1) >= 0)
        out->size += size;
    else
        out->failed = true;
}

size_t sm_base64_decode(const char *text, char *out)
{
    int size = b64_pton(text, (uint8_t *)out, strlen(text));

    return (size_t)MAX(size, 0);
}
