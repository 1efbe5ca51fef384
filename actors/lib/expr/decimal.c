// expr/decimal.c: decimal arithmetic, with 256 bits for what lies between operands and result.
#include "expr/decimal.h"
#include "column/scan.h"
#include "column/text.h"

#include <math.h>

#define E19 ((int128_t)UINT64_C(10000000000000000000))
#define NINETEEN_POWERS(unit)                                                                      \
    (unit), (unit)*10, (unit)*100, (unit)*1000, (unit)*10000, (unit)*100000, (unit)*1000000,       \
        (unit)*10000000, (unit)*100000000, (unit)*1000000000, (unit)*10000000000,                  \
        (unit)*100000000000, (unit)*1000000000000, (unit)*10000000000000, (unit)*100000000000000,  \
        (unit)*1000000000000000, (unit)*10000000000000000, (unit)*100000000000000000,              \
        (unit)*1000000000000000000
const int128_t decimal_powers[] = {NINETEEN_POWERS((int128_t)1), NINETEEN_POWERS(E19),
                                   (E19) * (E19)};

typedef struct {
    uint128_t high, low;
} wide_t;

static uint128_t size_of(int128_t value)
{
    return value < 0 ? -(uint128_t)value : (uint128_t)value;
}

static wide_t wide_add(wide_t left, wide_t right)
{
    uint128_t low = left.low + right.low;
    return (wide_t){left.high + right.high + (low < left.low), low};
}

static wide_t wide_negate(wide_t value)
{
    return wide_add((wide_t){~value.high, ~value.low}, (wide_t){0, 1});
}

static wide_t wide_product(uint128_t left, uint128_t right)
{
    uint128_t left_low = (uint64_t)left, left_high = left >> 64;
    uint128_t right_low = (uint64_t)right, right_high = right >> 64;
    uint128_t one = left_low * right_high, other = left_high * right_low;
    wide_t outer = {left_high * right_high, left_low * right_low};
    return wide_add(wide_add(outer, (wide_t){one >> 64, one << 64}),
                    (wide_t){other >> 64, other << 64});
}

// Divides in place by a number below 2^127, and returns the remainder.
static uint128_t wide_divide(wide_t *value, uint128_t divisor)
{
    uint128_t rest = 0, low = value->low;
    if (value->high > 0) {
        rest = value->high % divisor;
        value->high /= divisor;
    }
    if (rest == 0) {
        value->low = low / divisor;
        return low - value->low * divisor;
    }
    // Long division, bringing down as many bits at a time as fit beside a remainder.
    int room = divisor >> 64 ? __builtin_clzll((uint64_t)(divisor >> 64)) : 64;
    for (int left = 128, step; left > 0; left -= step) {
        step = MIN_OF(room, left);
        rest = rest << step | low >> (128 - step);
        low = low << step | rest / divisor;
        rest %= divisor;
    }
    value->low = low;
    return rest;
}

// Multiplies by a power of ten. False if that takes more than 256 bits.
static bool wide_shift_up(wide_t *value, int places)
{
    for (int step; places > 0; places -= step) {
        step = MIN_OF(places, TYPE_DECIMAL_DIGITS_MAX);
        uint128_t power = (uint128_t)decimal_powers[step];
        wide_t high = wide_product(value->high, power);
        *value = wide_product(value->low, power);
        if (high.high > 0 || __builtin_add_overflow(value->high, high.low, &value->high))
            return false;
    }
    return true;
}

static void wide_divide_rounding(wide_t *value, uint128_t divisor)
{
    uint128_t rest = wide_divide(value, divisor);
    *value = wide_add(*value, (wide_t){0, rest >= divisor - rest});
}

static bool finish(wide_t size, bool is_negative, int scale, const type_t *to, int128_t *result)
{
    int excess = scale - to->scale;
    for (; excess > TYPE_DECIMAL_DIGITS_MAX; excess--)
        wide_divide(&size, 10);
    if (excess > 0)
        wide_divide_rounding(&size, (uint128_t)decimal_powers[excess]);
    if (!wide_shift_up(&size, -excess) || size.high > 0 ||
        size.low >= (uint128_t)decimal_powers[to->precision])
        return false;
    *result = is_negative ? -(int128_t)size.low : (int128_t)size.low;
    return true;
}

bool decimal_rescale(decimal_t value, const type_t *to, int128_t *result)
{
    return finish((wide_t){0, size_of(value.unscaled)}, value.unscaled < 0, value.scale, to,
                  result);
}

// The size at a scale that is no smaller.
static wide_t aligned(decimal_t value, int scale)
{
    return wide_product(size_of(value.unscaled), (uint128_t)decimal_powers[scale - value.scale]);
}

bool decimal_add(decimal_t left, decimal_t right, const type_t *to, int128_t *result)
{
    int scale = MAX_OF(left.scale, right.scale);
    wide_t one = aligned(left, scale), other = aligned(right, scale);
    wide_t sum = wide_add(left.unscaled < 0 ? wide_negate(one) : one,
                          right.unscaled < 0 ? wide_negate(other) : other);
    bool is_negative = sum.high >> 127;
    return finish(is_negative ? wide_negate(sum) : sum, is_negative, scale, to, result);
}

static bool signs_differ(decimal_t left, decimal_t right)
{
    return (left.unscaled < 0) != (right.unscaled < 0);
}

bool decimal_multiply(decimal_t left, decimal_t right, const type_t *to, int128_t *result)
{
    return finish(wide_product(size_of(left.unscaled), size_of(right.unscaled)),
                  signs_differ(left, right), left.scale + right.scale, to, result);
}

bool decimal_divide(decimal_t left, decimal_t right, const type_t *to, int128_t *result)
{
    wide_t size = {0, size_of(left.unscaled)};
    int places = to->scale + right.scale - left.scale;
    if (!wide_shift_up(&size, places))
        return false;
    // With digits to spare, it is finish that rounds.
    if (places >= 0)
        wide_divide_rounding(&size, size_of(right.unscaled));
    else
        wide_divide(&size, size_of(right.unscaled));
    return finish(size, signs_differ(left, right), to->scale - MIN_OF(places, 0), to, result);
}

// Gives the size of the whole quotient, and returns that of the remainder at the larger scale.
static wide_t divide_whole(decimal_t left, decimal_t right, wide_t *quotient)
{
    int scale = MAX_OF(left.scale, right.scale);
    wide_t divisor = aligned(right, scale);
    *quotient = aligned(left, scale);
    if (divisor.high == 0 && divisor.low >> 127 == 0)
        return (wide_t){0, wide_divide(quotient, divisor.low)};
    *quotient = (wide_t){0};
    return aligned(left, scale);
}

bool decimal_quotient(decimal_t left, decimal_t right, const type_t *to, int128_t *result)
{
    wide_t quotient;
    divide_whole(left, right, &quotient);
    return finish(quotient, signs_differ(left, right), 0, to, result);
}

bool decimal_remainder(decimal_t left, decimal_t right, const type_t *to, int128_t *result)
{
    return finish(divide_whole(left, right, &(wide_t){0}), left.unscaled < 0,
                  MAX_OF(left.scale, right.scale), to, result);
}

// Prints a value, and reads the text as another type.
static bool through_text(const type_t *from, scalar_t value, const type_t *to, scalar_t *result)
{
    buffer_t text = {0};
    text_print(from, value, NULL, &text);
    bool ok = text_parse(to, buffer_span(&text), NULL, result);
    buffer_free(&text);
    return ok;
}

double decimal_to_real(decimal_t value, type_kind_t kind)
{
    // One division of exact values rounds correctly.
    uint128_t size = size_of(value.unscaled);
    if (kind == TYPE_DOUBLE && size >> 53 == 0 && value.scale < (int)COUNT_OF(scan_real_powers))
        return (double)(int64_t)value.unscaled / scan_real_powers[value.scale];
    double rounded = size >> 64 == 0 ? scan_round((uint64_t)size, -value.scale, kind) : 0;
    if (rounded != 0)
        return value.unscaled < 0 ? -rounded : rounded;
    type_t from = {
        .kind = TYPE_DECIMAL, .precision = TYPE_DECIMAL_DIGITS_MAX, .scale = (uint8_t)value.scale};
    scalar_t real;
    bool ok = through_text(&from, (scalar_t){.decimal = value.unscaled}, type_simple(kind), &real);
    WEIR_ASSERT(ok);
    return real.real;
}

bool decimal_from_double(double value, const type_t *to, int128_t *result)
{
    // Away from a half, the error of one multiplication cannot change which way it rounds.
    if (to->scale < COUNT_OF(scan_real_powers)) {
        double scaled = value * scan_real_powers[to->scale], whole = round(scaled);
        if (fabs(scaled) < 1e12 && fabs(scaled - whole) < 0.49) {
            *result = (int64_t)whole;
            return decimal_fits(*result, to->precision);
        }
    }
    scalar_t parsed;
    if (!isfinite(value) ||
        !through_text(type_simple(TYPE_DOUBLE), (scalar_t){.real = value}, to, &parsed))
        return false;
    *result = parsed.decimal;
    return true;
}
