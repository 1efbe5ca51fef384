// format/parquet/write/values.c: drops a leaf's nulls, and hands out its values in slices.
#include "format/parquet/write/values.h"
#include "format/parquet/write/pack.h"
#include "format/parquet/write/schema.h"

// A piece with this many values is worth a page of its own.
enum { LARGE_PIECE = 2048 };

static void refresh(slice_builder_t *self)
{
    self->slice.data = self->data.data;
    self->slice.offsets = BUFFER_ITEMS(&self->offsets, uint32_t);
}

void slice_builder_reset(slice_builder_t *self, size_t width)
{
    self->data.size = self->offsets.size = 0;
    buffer_reserve(&self->data, 0);
    *BUFFER_PUSH(&self->offsets, uint32_t) = 0;
    self->slice = (slice_t){.width = width};
    refresh(self);
}

void slice_builder_add(slice_builder_t *self, span_t value)
{
    buffer_append(&self->data, value.data, value.size);
    if (self->slice.width == 0)
        *BUFFER_PUSH(&self->offsets, uint32_t) = (uint32_t)self->data.size;
    self->slice.count++;
    refresh(self);
}

static void slice_builder_add_all(slice_builder_t *self, const slice_t *more)
{
    if (more->width == 0) {
        uint32_t shift = (uint32_t)self->data.size - more->offsets[0];
        uint32_t *offsets = (void *)buffer_extend(&self->offsets, more->count * sizeof *offsets);
        for (size_t i = 0; i < more->count; i++)
            offsets[i] = more->offsets[i + 1] + shift;
    }
    buffer_append(&self->data, slice_get(more, 0).data, slice_size_bytes(more));
    self->slice.count += more->count;
    refresh(self);
}

void slice_builder_free(slice_builder_t *self)
{
    buffer_free(&self->data);
    buffer_free(&self->offsets);
}

static size_t stored_width(const type_t *type)
{
    switch (schema_physical_type(type)) {
    case PARQUET_TYPE_BOOLEAN:
        return sizeof(uint16_t);
    case PARQUET_TYPE_INT32:
        return sizeof(int32_t);
    case PARQUET_TYPE_INT64:
        return sizeof(int64_t);
    default:
        return type_width(type);
    }
}

// All the rows of a flat column, nulls included.
static slice_t convert(const column_t *column, size_t width, arena_t *arena)
{
    slice_t slice = {column->length, width, column->values, column->offsets};
    size_t given_width = type_width(column->type);
    if (given_width == width)
        return slice;
    void *converted = arena_alloc(arena, (slice.count + 7) * width);
#define CONVERT(from, to)                                                                          \
    for (size_t i = 0; i < slice.count; i++)                                                       \
    ((to *)converted)[i] = (to)((const from *)column->values)[i]
    if (column->type->kind == TYPE_BOOLEAN)
        pack_expand_bits(column->values, slice.count, converted);
    else if (given_width == sizeof(int8_t))
        CONVERT(int8_t, int32_t);
    else if (given_width == sizeof(int16_t))
        CONVERT(int16_t, int32_t);
    else if (width == sizeof(int32_t))
        CONVERT(int128_t, int32_t);
    else
        CONVERT(int128_t, int64_t);
#undef CONVERT
    slice.data = converted;
    return slice;
}

ALWAYS_INLINE void keep_valid(const column_t *column, const void *items, size_t width, void *kept)
{
    char *out = kept;
    for (size_t first = 0; first < column->length; first += 64) {
        uint64_t valid;
        memcpy(&valid, column->validity + first / 8, sizeof valid);
        if (column->length - first < 64)
            valid &= ((uint64_t)1 << (column->length - first)) - 1;
        for (; valid; valid &= valid - 1, out += width)
            memcpy(out, (const char *)items + (first + __builtin_ctzll(valid)) * width, width);
    }
}

static slice_t drop_nulls(const column_t *column, slice_t slice, arena_t *arena)
{
    slice.count -= column->null_count;
    if (slice.width == 0) {
        // Nulls have no bytes, so the bytes stay where they are.
        uint32_t *offsets = arena_alloc(arena, (slice.count + 1) * sizeof *offsets);
        offsets[0] = 0;
        keep_valid(column, slice.offsets + 1, sizeof *offsets, offsets + 1);
        slice.offsets = offsets;
        return slice;
    }
    char *kept = arena_alloc(arena, slice.count * slice.width);
    if (slice.width == sizeof(uint16_t))
        keep_valid(column, slice.data, sizeof(uint16_t), kept);
    else if (slice.width == sizeof(uint32_t))
        keep_valid(column, slice.data, sizeof(uint32_t), kept);
    else if (slice.width == sizeof(uint64_t))
        keep_valid(column, slice.data, sizeof(uint64_t), kept);
    else
        keep_valid(column, slice.data, sizeof(uint128_t), kept);
    slice.data = kept;
    return slice;
}

static piece_t piece_of(const column_t *chunk, size_t width, arena_t *arena)
{
    const column_t *flat = chunk->encoding == COLUMN_FLAT ? chunk : chunk->children;
    if (flat->null_count == flat->length)
        return (piece_t){0};
    piece_t piece = {.count = chunk->length, .stored = convert(flat, width, arena)};
    if (chunk->encoding == COLUMN_CONSTANT) {
        piece.positions = ARENA_NEW(arena, uint32_t, chunk->length);
    } else if (flat->null_count == 0) {
        piece.positions = chunk->encoding == COLUMN_DICTIONARY ? chunk->values : NULL;
    } else if (chunk->encoding == COLUMN_FLAT) {
        piece.stored = drop_nulls(chunk, piece.stored, arena);
        piece.count = piece.stored.count;
    } else {
        uint32_t *positions = arena_alloc(arena, chunk->length * sizeof *positions);
        piece.positions = positions;
        piece.count = 0;
        for (uint32_t row = 0; row < chunk->length; row++) {
            positions[piece.count] = ((const uint32_t *)chunk->values)[row];
            piece.count += bits_get(flat->validity, positions[piece.count]);
        }
    }
    return piece;
}

values_t values_of(const type_t *type, const column_t *chunks, size_t chunk_count, arena_t *arena)
{
    piece_t *piece = arena_alloc(arena, chunk_count * sizeof *piece);
    values_t self = {.width = stored_width(type), .pieces = piece};
    for (size_t i = 0; i < chunk_count; i++) {
        *piece = piece_of(&chunks[i], self.width, arena);
        self.count += piece->count;
        self.stored_count += piece->stored.count;
        piece += piece->count > 0;
    }
    self.pieces_end = piece;
    return self;
}

static slice_t slice_part(slice_t slice, size_t first, size_t count)
{
    slice.count = count;
    if (slice.width)
        slice.data += first * slice.width;
    else
        slice.offsets += first;
    return slice;
}

size_t values_measure(const values_t *self, values_cursor_t cursor, size_t count_max,
                      size_t bytes_max)
{
    size_t count = 0, bytes = 0;
    while (cursor.piece < self->pieces_end && count < MIN_OF(count_max, LARGE_PIECE) &&
           bytes < bytes_max) {
        size_t most = MIN_OF(cursor.piece->count - cursor.at, count_max - count), taken = 0;
        if (!cursor.piece->positions) {
            slice_t rest = slice_part(cursor.piece->stored, cursor.at, most);
            if (bytes + slice_size_bytes(&rest) <= bytes_max) {
                bytes += slice_size_bytes(&rest);
                taken = most;
            }
        }
        while (taken < most && bytes < bytes_max)
            bytes += piece_get(cursor.piece, cursor.at + taken++).size;
        values_skip(&cursor, taken);
        count += taken;
    }
    return count;
}

slice_t values_read(const values_t *self, values_cursor_t *cursor, size_t count,
                    slice_builder_t *spare)
{
    slice_builder_reset(spare, self->width);
    while (spare->slice.count < count) {
        values_cursor_t from = *cursor;
        size_t taken = MIN_OF(from.piece->count - from.at, count - spare->slice.count);
        values_skip(cursor, taken);
        if (from.piece->positions) {
            for (size_t i = 0; i < taken; i++)
                slice_builder_add(spare, piece_get(from.piece, from.at + i));
            continue;
        }
        slice_t part = slice_part(from.piece->stored, from.at, taken);
        if (taken == count)
            return part;
        slice_builder_add_all(spare, &part);
    }
    return spare->slice;
}
