// base/buffer.h: growable bytes. A zeroed buffer is empty and ready for use.
#pragma once
#include "base/base.h"

#include <string.h>

// SLACK_BYTES past `capacity` may be read and written. Growing moves `data`.
typedef struct {
    char *data;
    size_t size;
    size_t capacity;
} buffer_t;

// A buffer also serves as a growable array of one type.
#define BUFFER_ITEMS(self, type) ((type *)(void *)(self)->data)
#define BUFFER_COUNT(self, type) ((self)->size / sizeof(type))
#define BUFFER_PUSH(self, type) ((type *)(void *)buffer_extend(self, sizeof(type)))

void buffer_grow(buffer_t *self, size_t more_bytes);
void buffer_free(buffer_t *self);
PRINTF_LIKE(2) void buffer_printf(buffer_t *self, const char *format, ...);

// Terminates the bytes, without counting the terminator, and returns them.
char *buffer_text(buffer_t *self);

// Makes room for `more_bytes` and returns where they go. The caller adds to `size`.
static inline char *buffer_reserve(buffer_t *self, size_t more_bytes)
{
    if (UNLIKELY(self->capacity - self->size <= more_bytes))
        buffer_grow(self, more_bytes);
    return self->data + self->size;
}

// Adds `more_bytes` of undefined content and returns them.
static inline char *buffer_extend(buffer_t *self, size_t more_bytes)
{
    char *added = buffer_reserve(self, more_bytes);
    self->size += more_bytes;
    return added;
}

static inline void buffer_append(buffer_t *self, const void *bytes, size_t size_bytes)
{
    if (size_bytes > 0)
        memcpy(buffer_extend(self, size_bytes), bytes, size_bytes);
}

static inline void buffer_append_byte(buffer_t *self, char byte)
{
    *buffer_extend(self, 1) = byte;
}

static inline void buffer_append_text(buffer_t *self, const char *text)
{
    buffer_append(self, text, strlen(text));
}

static inline span_t buffer_span(const buffer_t *self)
{
    return (span_t){self->data, self->size};
}
