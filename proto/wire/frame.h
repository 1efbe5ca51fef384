// wire/frame.h: bytes that threads and sockets share without copying. They never change once
// shared.
#pragma once
#include "base/base.h"

#include <stdatomic.h>

typedef struct {
    char *data; // aligned to 8 bytes
    size_t size;
    atomic_uint references;
    void (*release)(void *owner);
    void *owner;
} frame_t;

// The content is undefined.
frame_t *frame_new(size_t size_bytes);
frame_t *frame_copy(span_t bytes);
// Takes over bytes that `release(owner)` frees. Misaligned ones are copied.
frame_t *frame_adopt(void *bytes, size_t size_bytes, void (*release)(void *owner), void *owner);

// Another reference, to be destroyed on its own. NULL gives NULL.
frame_t *frame_share(frame_t *self);
void frame_destroy(frame_t **self_p);

static inline span_t frame_span(const frame_t *self)
{
    return self ? (span_t){self->data, self->size} : (span_t){0};
}
