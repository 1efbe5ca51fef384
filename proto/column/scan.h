// column/scan.h: fast, exact readers for the usual spellings of numbers and times.
//
// Each reads a value from the front of `at` and returns where it ends, or NULL if there is no value
// that it can read exactly. None knows where the text ends: each may look at SLACK_BYTES bytes, so
// the caller must check that the value ends where it should. column/text.h reads other spellings.
#pragma once
#include "column/type.h"
#include "column/zone.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "text is read a word at a time");

enum { SCAN_DIGITS_MAX = 19 }; // that always fit in 64 bits

// -?digits(.digits)?(e[+-]?digits)?, which stands for `digits` * 10^`exponent`.
typedef struct {
    uint64_t digits;
    int exponent;
    size_t is_negative; // a whole word, since reloading a spilled byte as an index stalls
    bool is_long;       // it has too many digits for the fields above to mean anything
} scan_number_t;

extern const uint64_t scan_powers[SCAN_DIGITS_MAX + 1]; // of ten
extern const double scan_real_powers[23];               // those that a double holds exactly

// These two read all of `text`, a number of any length in the form above.

// The nearest FLOAT or DOUBLE. False if that is infinite.
MUST_USE bool scan_whole_real(span_t text, type_kind_t kind, double *value);
// False if the type would overflow, or lose a digit that is not zero.
MUST_USE bool scan_whole_decimal(span_t text, const type_t *type, int128_t *value);

// The FLOAT or DOUBLE nearest to `digits` * 10^`exponent`, or 0 in the few cases that need more
// care: close to a tie, and at the ends of the range.
double scan_round(uint64_t digits, int exponent, type_kind_t kind);

ALWAYS_INLINE bool scan_is_digit(char byte)
{
    return (unsigned char)(byte - '0') < 10;
}

// Eight bytes, the first in the lowest bits.
ALWAYS_INLINE uint64_t scan_word(const char *at)
{
    uint64_t word;
    memcpy(&word, at, sizeof word);
    return word;
}

#define SCAN_EACH_BYTE(byte) (UINT64_C(0x0101010101010101) * (byte))

// The number that eight bytes from 0 to 9 spell.
ALWAYS_INLINE uint64_t scan_join_digits(uint64_t word)
{
    word = (word * (10 << 8 | 1)) >> 8 & 0x00FF00FF00FF00FF;
    word = (word * (100 << 16 | 1)) >> 16 & 0x0000FFFF0000FFFF;
    return (word * (UINT64_C(10000) << 32 | 1)) >> 32;
}

// Shifts up to 24 digits into *value, which may wrap around. Never NULL.
ALWAYS_INLINE const char *scan_digits(const char *at, uint64_t *value)
{
#pragma GCC unroll 3
    for (int i = 0; i < 3; i++, at += 8) {
        uint64_t word = scan_word(at) ^ SCAN_EACH_BYTE('0');
        uint64_t others = (word | (word + SCAN_EACH_BYTE(0x80 - 10))) & SCAN_EACH_BYTE(0x80);
        if (others) {
            unsigned top_bit = (unsigned)__builtin_ctzll(others), count = top_bit / 8;
            *value = *value * scan_powers[count] + scan_join_digits(word << 8 << (63 - top_bit));
            return at + count;
        }
        *value = *value * 100000000 + scan_join_digits(word);
    }
    return at;
}

// -?digits
ALWAYS_INLINE const char *scan_integer(const char *at, int64_t *value)
{
    bool is_negative = *at == '-';
    uint64_t digits = 0;
    const char *first = at + is_negative, *end = scan_digits(first, &digits);
    if (UNLIKELY(end == first || end - first > SCAN_DIGITS_MAX ||
                 digits > (uint64_t)INT64_MAX + is_negative))
        return NULL;
    *value = (int64_t)(is_negative ? -digits : digits);
    return end;
}

// Steps over an exponent of up to four digits, if there is one.
ALWAYS_INLINE const char *scan_exponent(const char *at, int *exponent)
{
    if (LIKELY((*at | 0x20) != 'e'))
        return at;
    const char *first = at + 1 + (at[1] == '-' || at[1] == '+'), *end = first;
    int size = 0;
    for (; end - first < 4 && scan_is_digit(*end); end++)
        size = size * 10 + (*end - '0');
    *exponent += at[1] == '-' ? -size : size;
    return end == first ? at : end;
}

ALWAYS_INLINE const char *scan_number(const char *at, scan_number_t *number)
{
    *number = (scan_number_t){.is_negative = *at == '-'};
    const char *first = at + number->is_negative, *end = scan_digits(first, &number->digits);
    if (UNLIKELY(end == first))
        return NULL;
    ptrdiff_t count = end - first;
    if (*end == '.' && scan_is_digit(end[1])) {
        const char *fraction = end + 1;
        end = scan_digits(fraction, &number->digits);
        number->exponent = (int)(fraction - end);
        count += end - fraction;
    }
    if (UNLIKELY(count > SCAN_DIGITS_MAX)) {
        for (; first < end && (*first == '0' || *first == '.'); first++)
            count -= *first == '0';
        number->is_long = count > SCAN_DIGITS_MAX;
    }
    return scan_exponent(end, &number->exponent);
}

// `kind` is TYPE_FLOAT or TYPE_DOUBLE.
ALWAYS_INLINE const char *scan_real(const char *at, type_kind_t kind, double *value)
{
    scan_number_t number;
    const char *end = scan_number(at, &number);
    if (UNLIKELY(!end))
        return NULL;
    // One division of exact values rounds correctly. A double is exact up to 53 bits, but values of
    // full precision lie on both sides of that bound, and would mispredict it.
    bool is_float = kind == TYPE_FLOAT;
    unsigned places = (unsigned)-number.exponent;
    double size = (double)(int64_t)number.digits;
    if (LIKELY(!number.is_long && number.digits >> (is_float ? 24 : 46) == 0 &&
               places <= (is_float ? 10 : 22))) {
        size = is_float ? (float)size / (float)scan_real_powers[places]
                        : size / scan_real_powers[places];
    } else if (number.is_long || (size = scan_round(number.digits, number.exponent, kind)) == 0) {
        double whole;
        if (!scan_whole_real((span_t){at, (size_t)(end - at)}, kind, &whole))
            return NULL;
        size = __builtin_fabs(whole);
    }
    static const double signs[] = {1, -1}; // mixed signs would mispredict a branch
    *value = size * signs[number.is_negative];
    return end;
}

ALWAYS_INLINE const char *scan_double(const char *at, double *value)
{
    return scan_real(at, TYPE_DOUBLE, value);
}

ALWAYS_INLINE const char *scan_float(const char *at, float *value)
{
    double wide = 0;
    const char *end = scan_real(at, TYPE_FLOAT, &wide);
    if (end)
        *value = (float)wide;
    return end;
}

// Never rounds: NULL if the type would overflow, or lose a digit that is not zero.
ALWAYS_INLINE const char *scan_decimal(const char *at, const type_t *type, int128_t *value)
{
    scan_number_t number;
    const char *end = scan_number(at, &number);
    if (UNLIKELY(!end))
        return NULL;
    int shift = type->scale + number.exponent, room = type->precision - shift;
    if (LIKELY(!number.is_long && (unsigned)shift <= SCAN_DIGITS_MAX && room >= 0 &&
               (room > SCAN_DIGITS_MAX || number.digits < scan_powers[room]))) {
        int128_t size = (int128_t)((uint128_t)number.digits * scan_powers[shift]);
        *value = number.is_negative ? -size : size;
        return end;
    }
    return scan_whole_decimal((span_t){at, (size_t)(end - at)}, type, value) ? end : NULL;
}

// Matches eight bytes against a shape such as "00:00:00", whose zeros stand for digits. Byte N of
// *pairs becomes the two-digit number that starts at byte N.
ALWAYS_INLINE bool scan_shape(const char *at, const char *shape, uint64_t *pairs)
{
    uint64_t word = scan_word(at) ^ scan_word(shape), headroom = 0;
#pragma GCC unroll 8
    for (int i = 0; i < 8; i++)
        headroom |= (uint64_t)(shape[i] == '0' ? 0x80 - 10 : 0x7F) << 8 * i;
    *pairs = word * 10 + (word >> 8);
    return ((word | (word + headroom)) & SCAN_EACH_BYTE(0x80)) == 0;
}

// yyyy-MM-dd, from the year 1 on.
ALWAYS_INLINE const char *scan_date(const char *at, int32_t *days)
{
    static const uint16_t days_before[] = {0,   31,  59,  90,  120, 151, 181,
                                           212, 243, 273, 304, 334, 365};
    uint64_t front, back;
    if (UNLIKELY(!scan_shape(at, "0000-00-", &front) || !scan_shape(at + 2, "00-00-00", &back)))
        return NULL;
    uint32_t century = (uint8_t)front, in_century = (uint8_t)back;
    uint32_t month = (uint8_t)(back >> 24) - 1u, day = (uint8_t)(back >> 48) - 1u;
    uint32_t year = century * 100 + in_century;
    uint32_t is_leap = (in_century ? in_century : century) % 4 == 0;
    if (UNLIKELY(year == 0 || month >= 12))
        return NULL;
    if (UNLIKELY(day >= days_before[month + 1] - days_before[month] + (is_leap & (month == 1))))
        return NULL;
    uint32_t leap_days = year / 4 - century + century / 4 - (is_leap & (month < 2));
    *days = (int32_t)(year * 365 + leap_days + days_before[month] + day) - 719527;
    return at + 10;
}

// A date, T or a space, HH:mm:ss and up to nine digits of a fraction, which is cut to six.
ALWAYS_INLINE const char *scan_timestamp_ntz(const char *at, int64_t *local_us)
{
    int32_t days;
    uint64_t clock;
    if (UNLIKELY(!scan_date(at, &days) || (at[10] != 'T' && at[10] != ' ') ||
                 !scan_shape(at + 11, "00:00:00", &clock)))
        return NULL;
    int hour = (uint8_t)clock, minute = (uint8_t)(clock >> 24), second = (uint8_t)(clock >> 48);
    if (UNLIKELY(hour > 23 || minute > 59 || second > 59))
        return NULL;
    const char *end = at + 19;
    uint64_t fraction = 0;
    if (*end == '.' && scan_is_digit(end[1]) && scan_is_digit(end[2]) && scan_is_digit(end[3]) &&
        !scan_is_digit(end[4])) {
        // Milliseconds are so common that it pays to let the processor guess where they end.
        fraction = (uint64_t)((end[1] - '0') * 100 + (end[2] - '0') * 10 + (end[3] - '0')) * 1000;
        end += 4;
    } else if (*end == '.') {
        end = scan_digits(at + 20, &fraction);
        ptrdiff_t count = end - (at + 20);
        if (UNLIKELY(count < 1 || count > 9))
            return NULL;
        fraction = fraction * scan_powers[9 - count] / 1000;
    }
    int64_t seconds = (int64_t)days * 86400 + (hour * 3600 + minute * 60 + second);
    *local_us = seconds * 1000000 + (int64_t)fraction;
    return end;
}

// +HH, +HHmm or +HH:mm, or the same with a minus.
const char *scan_offset(const char *at, int64_t *offset_us);

// As scan_timestamp_ntz, and then Z or an offset. With neither, the time is in `zone`.
ALWAYS_INLINE const char *scan_timestamp(const char *at, const zone_t *zone, int64_t *utc_us)
{
    const char *end = scan_timestamp_ntz(at, utc_us);
    if (UNLIKELY(!end))
        return NULL;
    if (*end == 'Z')
        return end + 1;
    if (*end == '+' || *end == '-') {
        int64_t offset_us = 0;
        end = scan_offset(end, &offset_us);
        *utc_us -= offset_us;
    } else if (zone) {
        *utc_us = zone_to_utc(zone, *utc_us);
    }
    return end;
}
