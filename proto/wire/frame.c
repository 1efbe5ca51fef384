// wire/frame.c: shared bytes.
#include "wire/frame.h"
#include "base/memory.h"

#include <string.h>

enum { ALIGNMENT = 8 };
_Static_assert(sizeof(frame_t) % ALIGNMENT == 0, "the bytes follow the struct");

frame_t *frame_new(size_t size_bytes)
{
    frame_t *self = memory_alloc(sizeof *self + size_bytes);
    *self = (frame_t){.data = (char *)(self + 1), .size = size_bytes, .references = 1};
    return self;
}

frame_t *frame_copy(span_t bytes)
{
    frame_t *self = frame_new(bytes.size);
    if (bytes.size > 0)
        memcpy(self->data, bytes.data, bytes.size);
    return self;
}

frame_t *frame_adopt(void *bytes, size_t size_bytes, void (*release)(void *owner), void *owner)
{
    if ((uintptr_t)bytes % ALIGNMENT != 0) {
        frame_t *copy = frame_copy((span_t){bytes, size_bytes});
        release(owner);
        return copy;
    }
    frame_t *self = NEW(frame_t, 1);
    *self = (frame_t){
        .data = bytes, .size = size_bytes, .references = 1, .release = release, .owner = owner};
    return self;
}

frame_t *frame_share(frame_t *self)
{
    if (self)
        self->references++;
    return self;
}

void frame_destroy(frame_t **self_p)
{
    frame_t *self = *self_p;
    *self_p = NULL;
    if (!self || --self->references > 0)
        return;
    if (self->release)
        self->release(self->owner);
    free(self);
}
