// format/csv/index_portable.c: the index kernel for any processor, eight bytes at a time.
#include "column/scan.h"
#include "format/csv/index_loop.h"

// The top bit of each byte of `word` that equals `byte`.
ALWAYS_INLINE uint64_t find_in_word(uint64_t word, char byte)
{
    uint64_t differences = word ^ SCAN_EACH_BYTE((uint8_t)byte), low = SCAN_EACH_BYTE(0x7F);
    return ~(((differences & low) + low) | differences | low);
}

ALWAYS_INLINE uint64_t find_bytes(const char *at, char one, char other)
{
    uint64_t found = 0;
#pragma GCC unroll 8
    for (int i = 0; i < STRIDE_BYTES; i += 8) {
        uint64_t word = scan_word(at + i),
                 tops = find_in_word(word, one) | find_in_word(word, other);
        // The product gathers the top bit of each byte into the top byte.
        found |= (tops * UINT64_C(0x0002040810204081)) >> 56 << i;
    }
    return found;
}

ALWAYS_INLINE uint64_t running_parity(uint64_t bits)
{
#pragma GCC unroll 6
    for (int shift = 1; shift < 64; shift *= 2)
        bits ^= bits << shift;
    return bits;
}

ALWAYS_INLINE uint32_t lowest_bit(uint64_t bits)
{
    return (uint32_t)__builtin_ctzll(bits | UINT64_C(1) << 63);
}

void csv_index_portable(csv_index_t *self, const csv_dialect_t *dialect, span_t text, size_t start)
{
    index_text(self, dialect, text, start);
}
