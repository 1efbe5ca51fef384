// format/csv/index_avx2.c: the index kernel for processors with AVX2.
#include "format/csv/index_loop.h"

#include <immintrin.h>

ALWAYS_INLINE uint64_t find_in_half(const char *at, char one, char other)
{
    __m256i bytes = _mm256_loadu_si256((const void *)at);
    __m256i found = _mm256_or_si256(_mm256_cmpeq_epi8(bytes, _mm256_set1_epi8(one)),
                                    _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8(other)));
    return (uint32_t)_mm256_movemask_epi8(found);
}

ALWAYS_INLINE uint64_t find_bytes(const char *at, char one, char other)
{
    return find_in_half(at, one, other) | find_in_half(at + 32, one, other) << 32;
}

// A product without carries sums each bit into all above it.
ALWAYS_INLINE uint64_t running_parity(uint64_t bits)
{
    __m128i product = _mm_clmulepi64_si128(_mm_cvtsi64_si128((int64_t)bits), _mm_set1_epi8(-1), 0);
    return (uint64_t)_mm_cvtsi128_si64(product);
}

ALWAYS_INLINE uint32_t lowest_bit(uint64_t bits)
{
    return (uint32_t)_tzcnt_u64(bits);
}

void csv_index_avx2(csv_index_t *self, const csv_dialect_t *dialect, span_t text, size_t start)
{
    index_text(self, dialect, text, start);
}
