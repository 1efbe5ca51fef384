// format/parquet/write/word.h: bytes taken eight at a time, which SLACK_BYTES makes safe.
#pragma once
#include "base/base.h"

#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "words are stored as Parquet has them");

enum { WORD_BYTES = 8 };

ALWAYS_INLINE uint64_t word_load(const void *bytes)
{
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

ALWAYS_INLINE void word_store(void *bytes, uint64_t word)
{
    memcpy(bytes, &word, sizeof word);
}

// Keeps the bytes of word number `index` that lie within `size_bytes`, at most SLACK_BYTES.
ALWAYS_INLINE uint64_t word_mask(size_t size_bytes, size_t index)
{
    static const int64_t ones_then_zeros[2 * SLACK_BYTES / WORD_BYTES] = {-1, -1, -1, -1,
                                                                          -1, -1, -1, -1};
    return word_load((const char *)ones_then_zeros + SLACK_BYTES - size_bytes + index * WORD_BYTES);
}

// How many leading bytes are the same, up to `limit`.
ALWAYS_INLINE size_t word_shared_prefix(const char *left, const char *right, size_t limit)
{
    for (size_t at = 0; at < limit; at += WORD_BYTES) {
        uint64_t difference = word_load(left + at) ^ word_load(right + at);
        if (difference) {
            at += (size_t)__builtin_ctzll(difference) / 8;
            return MIN_OF(at, limit);
        }
    }
    return limit;
}
