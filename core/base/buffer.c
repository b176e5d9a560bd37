#include "base/buffer.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <strings.h>

char *sm_buffer_grow(struct sm_buffer *buffer, size_t extra)
{
    size_t capacity = MAX(MAX(buffer->size + extra + 1, buffer->capacity * 2), 256);
    char *data = buffer->failed || extra > SIZE_MAX / 4 ? nullptr : realloc(buffer->data, capacity);

    if (!data) {
        buffer->failed = true;
        buffer->capacity = buffer->size;
        return nullptr;
    }
    buffer->data = data;
    buffer->capacity = capacity;
    return data + buffer->size;
}

void sm_buffer_printf(struct sm_buffer *buffer, const char *format, ...)
{
    for (size_t required = 64; sm_buffer_reserve(buffer, required);) {
        size_t available = buffer->capacity - buffer->size;
        va_list arguments;

        va_start(arguments, format);
        required = (size_t)vsnprintf(buffer->data + buffer->size, available, format, arguments);
        va_end(arguments);
        if (required < available) {
            buffer->size += required;
            return;
        }
    }
}

int sm_buffer_check(const struct sm_buffer *buffer, struct sm_error *err)
{
    return buffer->failed ? sm_fail_memory(err) : 0;
}

void sm_buffer_free(struct sm_buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct sm_buffer){};
}

void sm_free_indirect(void *address)
{
    void *pointer;

    memcpy((void *)&pointer, address, sizeof pointer);
    free(pointer);
}

int sm_array_grow(void *items_address, size_t *capacity, size_t item_size, struct sm_error *err)
{
    size_t required = *capacity + *capacity / 2 + 2;
    void *items = nullptr;

    memcpy(&items, items_address, sizeof items);
    items = reallocarray(items, required, item_size);
    if (!items)
        return sm_fail_memory(err);
    memcpy(items_address, &items, sizeof items);
    *capacity = required;
    return 0;
}

void *sm_new(size_t count, size_t size, struct sm_error *err)
{
    void *memory = calloc(MAX(count, 1), size);

    if (!memory)
        (void)sm_fail_memory(err);
    return memory;
}

char *sm_copy_string(const char *text, struct sm_error *err)
{
    size_t size = strlen(text) + 1;
    char *copy = sm_new(size, 1, err);

    return copy ? memcpy(copy, text, size) : nullptr;
}

int sm_replace_string(char **target, const char *text, struct sm_error *err)
{
    free(*target);
    *target = sm_copy_string(text, err);
    return *target ? 0 : -1;
}

int sm_string_list_add(sm_string_list *list, const char *text, struct sm_error *err)
{
    char *copy = sm_copy_string(text, err);

    if (copy && SM_PUSH(*list, err, copy) == 0)
        return 0;
    free(copy);
    return -1;
}

void sm_string_list_free(sm_string_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
    *list = (sm_string_list){};
}

size_t sm_match_extension(struct sm_bytes name, const char *extensions)
{
    if (!extensions || !name.size || !name.data[name.size - 1])
        return 0;

    /* Every file meets hundreds of extensions, so only those with its last letter are compared. */
    int last = tolower((unsigned char)name.data[name.size - 1]);
    for (const char *at = extensions; (at = strchr(at, last)); at++) {
        size_t size = 1;

        if (last == ' ' || (at[1] && at[1] != ' '))
            continue;
        while (at - size + 1 > extensions && *(at - size) != ' ')
            size++;
        if (size <= name.size &&
            strncasecmp(name.data + name.size - size, at - size + 1, size) == 0)
            return size;
    }
    return 0;
}
