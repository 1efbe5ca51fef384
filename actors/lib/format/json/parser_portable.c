// format/json/parser_portable.c: the parser in plain C, looking at two words at a time.
#include "column/scan.h"

enum { STRIDE = 16 };

// How many bytes of two words are zero before the first that is not.
ALWAYS_INLINE size_t count_zeros(uint64_t low, uint64_t high)
{
    if (low)
        return (size_t)__builtin_ctzll(low) / 8;
    return high ? 8 + (size_t)__builtin_ctzll(high) / 8 : STRIDE;
}

// Marks the first byte below `bound`. Borrows may mark later ones wrongly.
ALWAYS_INLINE uint64_t mark_below(uint64_t word, uint8_t bound)
{
    return (word - SCAN_EACH_BYTE(bound)) & ~word & SCAN_EACH_BYTE(0x80);
}

ALWAYS_INLINE uint64_t mark_special(uint64_t word)
{
    // Flipping bit 1 moves the quote to 0x20, right above the control characters.
    return mark_below(word ^ SCAN_EACH_BYTE(2), 0x21) | mark_below(word ^ SCAN_EACH_BYTE('\\'), 1);
}

ALWAYS_INLINE size_t count_plain(const char *at)
{
    return count_zeros(mark_special(scan_word(at)), mark_special(scan_word(at + 8)));
}

ALWAYS_INLINE size_t count_same(const char *at, const char *other)
{
    return count_zeros(scan_word(at) ^ scan_word(other), scan_word(at + 8) ^ scan_word(other + 8));
}

#include "format/json/values.h"

const json_code_t json_code_portable = {read_fields, read_value_apart, read_string, skip_value};
