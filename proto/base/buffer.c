// base/buffer.c: growable bytes.
#include "base/buffer.h"
#include "base/memory.h"

#include <stdarg.h>
#include <stdio.h>

void buffer_grow(buffer_t *self, size_t more_bytes)
{
    self->capacity = MAX_OF(self->size + more_bytes + SLACK_BYTES, self->capacity * 2);
    self->data = memory_resize(self->data, self->capacity + SLACK_BYTES);
}

void buffer_free(buffer_t *self)
{
    free(self->data);
    *self = (buffer_t){0};
}

void buffer_printf(buffer_t *self, const char *format, ...)
{
    for (size_t room = 64;;) {
        char *end = buffer_reserve(self, room);
        va_list arguments;
        va_start(arguments, format);
        int size = vsnprintf(end, room + 1, format, arguments);
        va_end(arguments);
        WEIR_ASSERT(size >= 0);
        if ((size_t)size <= room) {
            self->size += (size_t)size;
            return;
        }
        room = (size_t)size;
    }
}

char *buffer_text(buffer_t *self)
{
    *buffer_reserve(self, 1) = '\0';
    return self->data;
}
