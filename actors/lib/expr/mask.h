// expr/mask.h: sets of rows, as bitmaps in whole words. The bits past the last row are clear.
#pragma once
#include "column/column.h"

static inline size_t mask_words(uint32_t length)
{
    return ((size_t)length + 63) / 64;
}

static inline uint32_t mask_count(const uint64_t *mask, uint32_t length)
{
    return (uint32_t)bits_count((const uint8_t *)mask, 0, length);
}

uint64_t *mask_all(arena_t *arena, uint32_t length);
// The rows of a column, in any encoding, that are not null; and of a BOOLEAN one, that are `value`.
uint64_t *mask_valid(arena_t *arena, const column_t *column);
uint64_t *mask_where(arena_t *arena, const column_t *column, bool value);

// Takes the rows that are null in `column` out of `mask`.
void mask_drop_nulls(uint64_t *mask, const column_t *column);
