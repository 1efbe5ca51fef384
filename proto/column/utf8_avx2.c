// column/utf8_avx2.c: checks UTF-8, 32 bytes at a time, by Keiser and Lemire's method.
//
// Every fault but a wrong length shows in a pair of neighbouring bytes. Three of the pair's nibbles
// each look up the faults that they could be part of, and a fault is there if all three agree.
#include "column/utf8.h"

#include <immintrin.h>

enum {
    CUT = 1 << 0,        // a lead byte, and then no continuation
    STRAY = 1 << 1,      // ASCII, and then a continuation
    OVERLONG_2 = 1 << 2, // C0 or C1
    OVERLONG_3 = 1 << 3, // E0, and then 80 to 9F
    SURROGATE = 1 << 4,  // ED, and then A0 to BF
    BAD_4_LOW = 1 << 5,  // F0 or F5 to FF, and then 80 to 8F
    BAD_4_HIGH = 1 << 6, // F4 to FF, and then 90 to BF
    CONTINUED = 1 << 7,  // two continuations: right only in a character of three or four bytes

    ANY_LOW = CUT | STRAY | CONTINUED,
    PAST_F4 = ANY_LOW | BAD_4_LOW | BAD_4_HIGH,
    FOLLOWS = STRAY | OVERLONG_2 | CONTINUED,
};

// clang-format off
static const uint8_t by_first_high[16] = {
    STRAY, STRAY, STRAY, STRAY, STRAY, STRAY, STRAY, STRAY,
    CONTINUED, CONTINUED, CONTINUED, CONTINUED,
    CUT | OVERLONG_2, CUT, CUT | OVERLONG_3 | SURROGATE, CUT | BAD_4_LOW | BAD_4_HIGH};
static const uint8_t by_first_low[16] = {
    ANY_LOW | OVERLONG_2 | OVERLONG_3 | BAD_4_LOW, ANY_LOW | OVERLONG_2, ANY_LOW, ANY_LOW,
    ANY_LOW | BAD_4_HIGH, PAST_F4, PAST_F4, PAST_F4,
    PAST_F4, PAST_F4, PAST_F4, PAST_F4, PAST_F4, PAST_F4 | SURROGATE, PAST_F4, PAST_F4};
static const uint8_t by_second_high[16] = {
    CUT, CUT, CUT, CUT, CUT, CUT, CUT, CUT,
    FOLLOWS | OVERLONG_3 | BAD_4_LOW, FOLLOWS | OVERLONG_3 | BAD_4_HIGH,
    FOLLOWS | SURROGATE | BAD_4_HIGH, FOLLOWS | SURROGATE | BAD_4_HIGH,
    CUT, CUT, CUT, CUT};
// clang-format on

ALWAYS_INLINE __m256i load(const void *at)
{
    return _mm256_loadu_si256(at);
}

ALWAYS_INLINE __m256i look_up(const uint8_t table[16], __m256i nibbles)
{
    return _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)table)),
                               nibbles & _mm256_set1_epi8(0x0F));
}

// Not zero if the 32 bytes at `at` are wrong, given the three before them.
ALWAYS_INLINE __m256i find_faults(const char *at)
{
    __m256i first = load(at - 1);
    __m256i faults = look_up(by_first_high, _mm256_srli_epi16(first, 4)) &
                     look_up(by_first_low, first) &
                     look_up(by_second_high, _mm256_srli_epi16(load(at), 4));
    __m256i is_third = _mm256_subs_epu8(load(at - 2), _mm256_set1_epi8(0xE0 - 0x80));
    __m256i is_fourth = _mm256_subs_epu8(load(at - 3), _mm256_set1_epi8(0xF0 - 0x80));
    return faults ^ ((is_third | is_fourth) & _mm256_set1_epi8((char)CONTINUED));
}

// The same at either end of the text, as if zeros lay around it.
static __m256i find_edge_faults(span_t text, size_t at)
{
    char padded[3 + 32] = {0};
    size_t before = MIN_OF(at, 3);
    memcpy(padded + 3 - before, text.data + at - before, before + MIN_OF(text.size - at, 32));
    return find_faults(padded + 3);
}

bool utf8_check_avx2(span_t text)
{
    if (text.size == 0)
        return true;
    __m256i faults = find_edge_faults(text, 0);
    size_t at = 32;
    // No branch skips ASCII: mixed text would mispredict it, which costs more than the check.
    for (; at + 32 <= text.size; at += 32)
        faults |= find_faults(text.data + at);
    if (at <= text.size)
        faults |= find_edge_faults(text, at);
    return _mm256_testz_si256(faults, faults);
}
