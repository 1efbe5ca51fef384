// format/parquet/write/pack.h: Parquet's ways to store integers in few bits. No I/O.
#pragma once
#include "base/buffer.h"

// The bits that it takes to hold `value`.
static inline unsigned pack_width(uint64_t value)
{
    return value ? 64 - (unsigned)__builtin_clzll(value) : 0;
}

// Appends `width` bits of each value, 1 to 16, padded with zeros to a multiple of eight values.
void pack_bits(const uint16_t *values, size_t count, unsigned width, buffer_t *out);

// Appends the RLE encoding: runs of one value, and packed bits between them.
void pack_hybrid(const uint16_t *values, size_t count, unsigned width, buffer_t *out);
// The same, for `count` times one value.
void pack_run(uint16_t value, size_t count, unsigned width, buffer_t *out);

// Appends DELTA_BINARY_PACKED, for one or more integers of 4 or 8 bytes.
void pack_deltas(const void *values, size_t count, size_t value_bytes, buffer_t *out);

// Turns a bitmap into zeros and ones. Writes up to seven values past `count`.
void pack_expand_bits(const uint8_t *bits, size_t count, uint16_t *values);
