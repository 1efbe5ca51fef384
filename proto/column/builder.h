// column/builder.h: grows a flat column, and keeps its memory from one chunk to the next.
//
// The struct is open so that decoders can append without a call. A nested value is appended to the
// children first and then closed. The fields of a struct may lag behind it: builder_view pads them
// with nulls, so a field that a row lacks costs nothing until builder_pad catches it up.
#pragma once
#include "column/column.h"

typedef struct builder builder_t;
struct builder {
    const type_t *type;
    uint32_t length;
    uint32_t capacity; // rows that `validity`, `values` and `offsets` have room for
    uint8_t *validity; // ones past `length`, so only a null writes here
    void *values;      // fixed-width values; or booleans, with zeros past `length`
    uint32_t *offsets;
    buffer_t bytes; // of strings and binaries
    builder_t *children;
};

// `type` must outlive the builder.
builder_t *builder_new(const type_t *type);
void builder_destroy(builder_t **self_p);

// A view of what was appended, valid until the builder next changes or `arena` is reset.
column_t builder_view(builder_t *self, arena_t *arena);
// The same in constant time, only for reading single values: its nulls are not counted.
column_t builder_peek(builder_t *self, arena_t *arena);

// Drops all rows from `length` on, and any part of an unclosed nested value. Rows that lag behind
// `length` stay as they are.
void builder_truncate(builder_t *self, uint32_t length);

// The bytes that the rows take so far.
size_t builder_size_bytes(const builder_t *self);

void builder_grow(builder_t *self, uint32_t more_rows);
void builder_append_nulls(builder_t *self, uint32_t count);
void builder_append_scalar(builder_t *self, scalar_t value);
// Appends `count` rows of a column of the same type, from row `first` on.
void builder_append_rows(builder_t *self, const column_t *column, uint32_t first, uint32_t count);

static inline void builder_reserve(builder_t *self, uint32_t more_rows)
{
    if (UNLIKELY(self->capacity - self->length < more_rows))
        builder_grow(self, more_rows);
}

static inline void builder_append_null(builder_t *self)
{
    builder_reserve(self, 1);
    uint32_t row = self->length++;
    if (self->offsets) {
        self->offsets[row + 1] = self->offsets[row];
    } else {
        // The widest value's worth of zeros; any excess falls on unused rows or on the slack.
        size_t width = type_width(self->type);
        if (width > 0)
            memset((char *)self->values + row * width, 0, sizeof(int128_t));
    }
    bits_clear(self->validity, row);
}

// Appends nulls until there are `length` rows.
static inline void builder_pad(builder_t *self, uint32_t length)
{
    if (UNLIKELY(self->length < length))
        builder_append_nulls(self, length - self->length);
}

// Appends a value of the column's own C type.
#define BUILDER_APPEND(self, type, value)                                                          \
    (builder_reserve(self, 1), (void)(((type *)(self)->values)[(self)->length++] = (value)))

static inline void builder_append_boolean(builder_t *self, bool value)
{
    builder_reserve(self, 1);
    ((uint8_t *)self->values)[self->length / 8] |= (uint8_t)(value << (self->length % 8));
    self->length++;
}

// Makes a value of what was added to `bytes` since the last one.
static inline void builder_close_bytes(builder_t *self)
{
    builder_reserve(self, 1);
    self->offsets[++self->length] = (uint32_t)self->bytes.size;
}

static inline void builder_append_bytes(builder_t *self, const void *bytes, size_t size_bytes)
{
    buffer_append(&self->bytes, bytes, size_bytes);
    builder_close_bytes(self);
}

// Makes an array or a map of what was appended to the child since the last one.
static inline void builder_close_list(builder_t *self)
{
    builder_reserve(self, 1);
    self->offsets[++self->length] = self->children->length;
}

static inline void builder_close_struct(builder_t *self)
{
    builder_reserve(self, 1);
    self->length++;
}
