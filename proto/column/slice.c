// column/slice.c: a run of a column's rows, mostly in place.
#include "column/column.h"

static column_t take_run(arena_t *arena, const column_t *self, uint32_t first, uint32_t count)
{
    uint32_t *rows = arena_alloc(arena, count * sizeof *rows);
    for (uint32_t i = 0; i < count; i++)
        rows[i] = first + i;
    return column_take(arena, self, rows, count);
}

// The bytes keep their alignment only by being copied.
static void slice_bytes(arena_t *arena, column_t *self, uint32_t first)
{
    const uint32_t *old = self->offsets + first;
    uint32_t *offsets = arena_alloc(arena, (self->length + (size_t)1) * sizeof *offsets);
    uint32_t start = old[0];
    for (size_t i = 0; i <= self->length; i++)
        offsets[i] = old[i] - start;
    self->offsets = offsets;
    if (start > 0)
        self->values = arena_copy(arena, (const char *)self->values + start, offsets[self->length]);
}

static void slice_fields(arena_t *arena, column_t *self, uint32_t first)
{
    column_t *fields = ARENA_NEW(arena, column_t, self->type->field_count);
    for (uint32_t i = 0; i < self->type->field_count; i++)
        fields[i] = column_slice(arena, &self->children[i], first, self->length);
    self->children = fields;
}

column_t column_slice(arena_t *arena, const column_t *self, uint32_t first, uint32_t count)
{
    WEIR_ASSERT(first % COLUMN_SLICE_ROWS == 0 && count <= self->length - first);
    column_t slice = *self;
    slice.length = count;
    if (self->encoding == COLUMN_DICTIONARY)
        slice.values = (const uint32_t *)self->values + first;
    if (self->encoding != COLUMN_FLAT || count == self->length)
        return slice;
    if (type_is_list(self->type))
        return take_run(arena, self, first, count);
    if (self->validity) {
        slice.null_count = count - (uint32_t)bits_count(self->validity, first, first + count);
        slice.validity = slice.null_count > 0 ? self->validity + first / 8 : NULL;
    }
    if (type_is_bytes(self->type))
        slice_bytes(arena, &slice, first);
    else if (self->type->kind == TYPE_STRUCT)
        slice_fields(arena, &slice, first);
    else if (self->type->kind == TYPE_BOOLEAN)
        slice.values = (const char *)self->values + first / 8;
    else
        slice.values = (const char *)self->values + first * type_width(self->type);
    return slice;
}
