#include "remote/http_message.h"

#include "base/io.h"

int sm_http_read_body(const struct sm_http_request *request, void *buffer, size_t size,
                      uint64_t offset, struct sm_error *err)
{
    if (request->body) {
        memcpy(buffer, (const char *)request->body + offset, size);
        return 0;
    }
    ssize_t count = sm_read_at(request->body_fd, buffer, size, request->body_offset + offset);
    if (count != (ssize_t)size)
        return sm_fail(err, EIO, "cannot read the data to upload: %s",
                       strerror(count < 0 ? errno : ENODATA));
    return 0;
}

int sm_http_add_header(sm_string_list *headers, const char *name, const char *value,
                       struct sm_error *err)
{
    SM_AUTO_FREE struct sm_buffer line = {};

    if (strpbrk(value, "\r\n"))
        return sm_fail(err, EINVAL, "the value of the header %s has a line break", name);
    sm_buffer_printf(&line, "%s: %s", name, value);
    return sm_buffer_check(&line, err) < 0 ? -1 : sm_string_list_add(headers, line.data, err);
}
