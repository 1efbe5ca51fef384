// format/parquet/read/input.h: takes numbers and bytes off the front of untrusted input.
//
// Failure sticks and leaves nothing more to take, so a parser may look at it once, at its end.
// The input has SLACK_BYTES readable past its end.
#pragma once
#include "base/base.h"

#include <string.h>

typedef struct {
    const uint8_t *at, *end;
    bool failed;
} input_t;

static inline input_t input_over(const void *bytes, size_t size_bytes)
{
    return (input_t){.at = bytes, .end = (const uint8_t *)bytes + size_bytes};
}

static inline size_t input_left(const input_t *self)
{
    return (size_t)(self->end - self->at);
}

// Returns false.
static inline bool input_fail(input_t *self)
{
    self->at = self->end;
    self->failed = true;
    return false;
}

// The next bytes, as an input of their own. If there are too few, both fail.
static inline input_t input_take(input_t *self, uint64_t size_bytes)
{
    if (UNLIKELY(size_bytes > input_left(self))) {
        input_fail(self);
        return *self;
    }
    self->at += size_bytes;
    return input_over(self->at - size_bytes, size_bytes);
}

// A little-endian number of up to four bytes.
static inline uint32_t input_fixed(input_t *self, size_t size_bytes)
{
    uint32_t value = 0;
    input_t bytes = input_take(self, size_bytes);
    if (!bytes.failed)
        memcpy(&value, bytes.at, size_bytes);
    return value;
}

static inline uint64_t input_varint(input_t *self)
{
    uint64_t value = 0;
    for (int shift = 0; shift < 64 && self->at < self->end; shift += 7) {
        uint8_t byte = *self->at++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    return input_fail(self);
}

static inline int64_t input_zigzag(input_t *self)
{
    uint64_t value = input_varint(self);
    return (int64_t)((value >> 1) ^ -(value & 1));
}
