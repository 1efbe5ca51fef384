// column/bits.h: bitmaps in Arrow's order, lowest bit first.
#pragma once
#include "base/base.h"

static inline size_t bits_bytes(size_t count)
{
    return (count + 7) / 8;
}

static inline bool bits_get(const uint8_t *bits, size_t index)
{
    return bits[index / 8] >> (index % 8) & 1;
}

static inline void bits_set(uint8_t *bits, size_t index)
{
    bits[index / 8] |= (uint8_t)(1u << (index % 8));
}

static inline void bits_clear(uint8_t *bits, size_t index)
{
    bits[index / 8] &= (uint8_t) ~(1u << (index % 8));
}

// Both work on the bits from `from` up to, but not including, `to`.
void bits_fill(uint8_t *bits, size_t from, size_t to, bool value);
size_t bits_count(const uint8_t *bits, size_t from, size_t to);
