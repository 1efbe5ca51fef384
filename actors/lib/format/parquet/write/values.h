// format/parquet/write/values.h: a leaf's values, without the nulls and at Parquet's widths.
//
// Chunks are borrowed wherever they already have that form. Booleans take a uint16_t each, and
// wide decimals stay in the machine's byte order.
#pragma once
#include "column/column.h"

// Values side by side, with SLACK_BYTES readable after them.
typedef struct {
    size_t count;
    size_t width; // 0 for strings and binaries, which have `offsets`
    const char *data;
    const uint32_t *offsets; // need not start at 0
} slice_t;

// The values of one chunk; at least one.
typedef struct {
    size_t count;
    slice_t stored;
    const uint32_t *positions; // in `stored`, of a constant or a dictionary; else NULL
} piece_t;

typedef struct {
    size_t count, stored_count;
    size_t width;
    const piece_t *pieces, *pieces_end;
} values_t;

typedef struct {
    const piece_t *piece;
    size_t at;
} values_cursor_t;

// A slice that grows. Starts zeroed.
typedef struct {
    slice_t slice;
    buffer_t data, offsets;
} slice_builder_t;

static inline span_t slice_get(const slice_t *self, size_t index)
{
    if (self->width)
        return (span_t){self->data + index * self->width, self->width};
    return (span_t){self->data + self->offsets[index],
                    self->offsets[index + 1] - self->offsets[index]};
}

static inline span_t piece_get(const piece_t *self, size_t index)
{
    return slice_get(&self->stored, self->positions ? self->positions[index] : index);
}

static inline size_t slice_size_bytes(const slice_t *self)
{
    return self->width ? self->count * self->width : self->offsets[self->count] - self->offsets[0];
}

void slice_builder_reset(slice_builder_t *self, size_t width);
void slice_builder_add(slice_builder_t *self, span_t value);
void slice_builder_free(slice_builder_t *self);

// Borrows from `arena` and the chunks.
values_t values_of(const type_t *type, const column_t *chunks, size_t chunk_count, arena_t *arena);

static inline void values_skip(values_cursor_t *cursor, size_t count)
{
    for (cursor->at += count; cursor->at > 0 && cursor->at >= cursor->piece->count; cursor->piece++)
        cursor->at -= cursor->piece->count;
}

// How many values from `cursor` on to read at once: at most `count_max`, and no more than it takes
// to reach `bytes_max`. Stops at the end of a large piece, which spares a copy.
size_t values_measure(const values_t *self, values_cursor_t cursor, size_t count_max,
                      size_t bytes_max);
// Moves past the next values and returns them, copied to `spare` unless they lie side by side.
slice_t values_read(const values_t *self, values_cursor_t *cursor, size_t count,
                    slice_builder_t *spare);
