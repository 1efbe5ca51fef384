// expr/text/digits.h: a number as decimal digits, for the functions that lay numbers out.
#pragma once
#include "column/scalar.h"

// The value is 0.ddd times ten to the `point`. Neither the first nor the last digit is 0, so zero
// has no digits, and its point is 0.
typedef struct {
    bool is_negative;
    int count, point;
    char digits[TYPE_DECIMAL_DIGITS_MAX + 2];
    // Whether the digits of a double, which are the fewest that read back, are above (1) or
    // below (-1) its exact value. Only known if the last digit is 5, where it settles a tie.
    int excess;
} digits_t;

typedef enum { DIGITS_HALF_UP, DIGITS_HALF_EVEN } digits_rounding_t;

// For a finite value of a numeric type. A float counts as the double that it equals. `scratch` is
// left as it was.
digits_t digits_of(const type_t *type, scalar_t value, buffer_t *scratch);

// Keeps `places` digits after the point. DIGITS_HALF_UP ignores `excess`, as Java's printf does.
void digits_round(digits_t *self, int places, digits_rounding_t rounding);

// The digit for ten to the `power`.
static inline char digits_at(const digits_t *self, int power)
{
    int index = self->point - 1 - power;
    return index >= 0 && index < self->count ? self->digits[index] : '0';
}

// Appends at least `count_min` digits, with commas between groups unless `group_size` is 0.
void digits_append_whole(const digits_t *self, int count_min, int group_size, buffer_t *out);
// Appends the first `count` digits after the point.
void digits_append_fraction(const digits_t *self, int count, buffer_t *out);
