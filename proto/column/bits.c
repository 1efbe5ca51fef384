// column/bits.c: works on runs of bits.
#include "column/bits.h"

#include <string.h>

void bits_fill(uint8_t *bits, size_t from, size_t to, bool value)
{
    while (from < to) {
        if (from % 8 == 0 && to - from >= 8) {
            memset(bits + from / 8, value ? 0xff : 0, (to - from) / 8);
            from = to - to % 8;
        } else if (value) {
            bits_set(bits, from++);
        } else {
            bits_clear(bits, from++);
        }
    }
}

size_t bits_count(const uint8_t *bits, size_t from, size_t to)
{
    size_t count = 0;
    while (from < to) {
        if (from % 8 == 0 && to - from >= 64) {
            uint64_t word;
            memcpy(&word, bits + from / 8, sizeof word);
            count += (size_t)__builtin_popcountll(word);
            from += 64;
        } else {
            count += bits_get(bits, from++);
        }
    }
    return count;
}
