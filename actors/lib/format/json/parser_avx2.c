// format/json/parser_avx2.c: the parser, looking at 32 bytes at a time.
#include "base/base.h"

#include <immintrin.h>

enum { STRIDE = 32 };

ALWAYS_INLINE __m256i load(const void *at)
{
    return _mm256_loadu_si256(at);
}

ALWAYS_INLINE size_t count_plain(const char *at)
{
    // Flipping bit 1 moves the quote to 0x20, right above the control characters.
    __m256i bytes = load(at), flipped = bytes ^ _mm256_set1_epi8(2);
    __m256i is_low = _mm256_cmpeq_epi8(_mm256_min_epu8(flipped, _mm256_set1_epi8(0x20)), flipped);
    __m256i is_backslash = _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8('\\'));
    return _tzcnt_u32((uint32_t)_mm256_movemask_epi8(is_low | is_backslash));
}

ALWAYS_INLINE size_t count_same(const char *at, const char *other)
{
    return _tzcnt_u32(~(uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(load(at), load(other))));
}

#include "format/json/values.h"

const json_code_t json_code_avx2 = {read_fields, read_value_apart, read_string, skip_value};
