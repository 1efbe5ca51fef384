// query/excerpt.c: the first rows of a run of chunks, copied to be shown.
#include "query/excerpt.h"

// Past this it takes no more chunks, whatever its limit.
#define EXCERPT_BYTES_MAX (256 * MIB)

void excerpt_add(excerpt_t *self, const column_t *chunk)
{
    if (!self->rows)
        self->rows = builder_new(chunk->type);
    bool is_full = builder_size_bytes(self->rows) > EXCERPT_BYTES_MAX;
    uint32_t count = is_full ? 0 : MIN_OF(chunk->length, self->limit - self->rows->length);
    builder_append_rows(self->rows, chunk, 0, count);
    self->has_more |= count < chunk->length;
}

column_t excerpt_view(excerpt_t *self, const type_t *schema, arena_t *arena)
{
    if (!self->rows)
        self->rows = builder_new(schema);
    return builder_view(self->rows, arena);
}

void excerpt_clear(excerpt_t *self)
{
    builder_destroy(&self->rows);
    self->has_more = false;
}
