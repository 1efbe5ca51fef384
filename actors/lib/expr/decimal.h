// expr/decimal.h: exact arithmetic on unscaled decimals. Rounding is half away from zero.
//
// Those that return false do so when the result has more digits than the type `to` allows.
#pragma once
#include "column/type.h"

typedef struct {
    int128_t unscaled;
    int scale;
} decimal_t;

extern const int128_t decimal_powers[TYPE_DECIMAL_DIGITS_MAX + 1]; // of ten

static inline bool decimal_fits(int128_t unscaled, int precision)
{
    return unscaled < decimal_powers[precision] && unscaled > -decimal_powers[precision];
}

MUST_USE bool decimal_rescale(decimal_t value, const type_t *to, int128_t *result);
MUST_USE bool decimal_add(decimal_t left, decimal_t right, const type_t *to, int128_t *result);
MUST_USE bool decimal_multiply(decimal_t left, decimal_t right, const type_t *to, int128_t *result);

// For these, `right` is not zero. The quotient is cut to a whole number, and the remainder has the
// sign of `left`.
MUST_USE bool decimal_divide(decimal_t left, decimal_t right, const type_t *to, int128_t *result);
MUST_USE bool decimal_quotient(decimal_t left, decimal_t right, const type_t *to, int128_t *result);
MUST_USE bool decimal_remainder(decimal_t left, decimal_t right, const type_t *to,
                                int128_t *result);

// The nearest FLOAT or DOUBLE.
double decimal_to_real(decimal_t value, type_kind_t kind);
// Rounds the digits that the double prints as. False for NaN and the infinities too.
MUST_USE bool decimal_from_double(double value, const type_t *to, int128_t *result);
