// expr/functions/rounding.c: round, bround, floor and ceil.
#include "column/text.h"
#include "expr/decimal.h"
#include "expr/function.h"

#include <math.h>
#include <stdio.h>

enum { HALF_UP, HALF_EVEN, FLOOR, CEILING };

// Rounding to more places than this, or fewer than its negative, changes nothing further.
enum { PLACES_MAX = 400 };

static int clamp_places(int64_t places)
{
    return (int)MAX_OF(MIN_OF(places, PLACES_MAX), -PLACES_MAX);
}

static int places_of(const call_t *call)
{
    return call->count > 1 ? clamp_places(call_int(call, 1, 0)) : 0;
}

// Divides by 10^digits.
static int128_t drop_digits(int128_t value, int digits, int mode)
{
    if (digits <= 0)
        return value;
    int sign = (value > 0) - (value < 0);
    int128_t kept = 0, rest = value * sign;
    int against_half = -1;
    if (digits <= TYPE_DECIMAL_DIGITS_MAX) {
        int128_t unit = decimal_powers[digits];
        kept = value / unit;
        rest = (value - kept * unit) * sign;
        against_half = (rest > unit / 2) - (rest < unit / 2);
    }
    bool goes_outward = mode == HALF_UP     ? against_half >= 0
                        : mode == HALF_EVEN ? against_half > 0 || (against_half == 0 && kept & 1)
                                            : rest != 0 && (mode == CEILING) == (sign > 0);
    return goes_outward ? kept + sign : kept;
}

// The result has `places` as its scale, but no more than the value's, and no less than 0.
static bool round_exactly(decimal_t value, int places, int mode, int precision, int128_t *result)
{
    *result = drop_digits(value.unscaled, value.scale - places, mode);
    if (places >= 0 || *result == 0)
        return decimal_fits(*result, precision);
    if (-places >= precision || !decimal_fits(*result, precision + places))
        return false;
    *result *= decimal_powers[-places];
    return true;
}

KERNEL(int128_t, round_decimal)
{
    decimal_t value = {call_decimal(call, 0, row), call_type(call, 0)->scale};
    int128_t result;
    if (round_exactly(value, places_of(call), call->variant, call->type->precision, &result))
        return result;
    return call_fail(call, row, "NUMERIC_VALUE_OUT_OF_RANGE.WITHOUT_SUGGESTION",
                     "%s of %s does not fit %s", call->name, call_show(call, 0, row),
                     ddl_type_string(call->arena, call->type));
}

KERNEL_BUILD(round_integer)
{
    int128_t limit = (int128_t)1 << (8 * type_width(call->type) - 1), result;
    if (round_exactly((decimal_t){call_scalar(call, 0, row).integer, 0}, places_of(call),
                      call->variant, TYPE_DECIMAL_DIGITS_MAX, &result) &&
        result >= -limit && result < limit)
        builder_append_scalar(out, (scalar_t){.integer = (int64_t)result});
    else
        (void)call_fail(call, row, "ARITHMETIC_OVERFLOW", "%s of %s does not fit %s", call->name,
                        call_show(call, 0, row), ddl_type_string(call->arena, call->type));
}

// The digits that a positive double prints as.
static decimal_t printed_digits(double size)
{
    buffer_t text = {0};
    text_print(type_simple(TYPE_DOUBLE), (scalar_t){.real = size}, NULL, &text);
    const char *start = buffer_text(&text), *end = strchrnul(start, 'E');
    decimal_t digits = {.scale = (int)(end - strchr(start, '.')) - 1};
    for (const char *at = start; at < end; at++) {
        if (*at != '.')
            digits.unscaled = digits.unscaled * 10 + (*at - '0');
    }
    digits.scale -= *end ? (int)strtol(end + 1, NULL, 10) : 0;
    buffer_free(&text);
    return digits;
}

static double round_printed(double size, int places, int mode)
{
    decimal_t digits = printed_digits(size);
    if (digits.scale <= places)
        return size;
    char text[48];
    (void)snprintf(text, sizeof text, "%lldE%d",
                   (long long)drop_digits(digits.unscaled, digits.scale - places, mode), -places);
    return strtod(text, NULL);
}

// Spark rounds the digits that a double prints as, so 1.005 is a tie. While the tie has at most 15
// digits, the double nearest to it prints as just that, and comparing with it needs no printing.
static double round_size(double size, int places, int mode)
{
    enum { EXACT_POWER_MAX = 22 };
    if (abs(places) > EXACT_POWER_MAX)
        return round_printed(size, places, mode);
    double power = (double)decimal_powers[abs(places)];
    double up = places > 0 ? power : 1, down = places > 0 ? 1 : power;
    double below = floor(size * up / down);
    if (below >= 1e14)
        return below >= 1e18 ? size : round_printed(size, places, mode);
    double tie = (below + 0.5) * down / up;
    bool goes_up = size > tie || (size == tie && (mode == HALF_UP || (int64_t)below % 2));
    return (below + goes_up) * down / up;
}

static double round_real(const call_t *call, double value)
{
    if (!isfinite(value))
        return value;
    return copysign(round_size(fabs(value), places_of(call), call->variant), value) + 0.0;
}

KERNEL(double, round_double)
{
    return round_real(call, call_double(call, 0, row));
}

KERNEL(float, round_float)
{
    return (float)round_real(call, call_float(call, 0, row));
}

// As Java casts: NaN is 0, and what is too large stops at the end of the range.
KERNEL(int64_t, whole_double)
{
    double value = call_double(call, 0, row);
    value = call->variant == FLOOR ? floor(value) : ceil(value);
    if (LIKELY(fabs(value) < 0x1p63))
        return (int64_t)value;
    return isnan(value) ? 0 : value > 0 ? INT64_MAX : INT64_MIN;
}

static const type_t *rounded_type(arena_t *arena, const type_t *decimal, int places)
{
    int scale = MAX_OF(MIN_OF(places, decimal->scale), 0);
    int precision = MAX_OF(decimal->precision - decimal->scale + scale, -places) + 1;
    return type_decimal(arena, MIN_OF(precision, TYPE_DECIMAL_DIGITS_MAX), scale);
}

static bool bind_places(binding_t *binding, err_t *err)
{
    scalar_t places = {0};
    if (!binding_constant(binding, 1, &places) && binding->variant >= FLOOR)
        return binding_fail(binding, err, "NON_FOLDABLE_ARGUMENT",
                            "the scale must be a constant that is not null");
    if (!expr_as_constant(binding->arguments[1]))
        return binding_fail(binding, err, "DATATYPE_MISMATCH.NON_FOLDABLE_INPUT",
                            "the scale must be a constant");
    const type_t *type = binding->type = binding_type(binding, 0);
    if (type->kind == TYPE_DECIMAL) {
        binding->type = rounded_type(binding->arena, type, clamp_places(places.integer));
        binding->kernel = round_decimal;
    } else if (type_is_real(type)) {
        binding->kernel = type->kind == TYPE_FLOAT ? round_float : round_double;
    } else {
        binding->kernel = round_integer;
    }
    return true;
}

static bool bind_whole(binding_t *binding, err_t *err)
{
    const type_t *type = binding_type(binding, 0);
    if (type->kind == TYPE_DECIMAL) {
        binding->type = type->scale > 0 ? rounded_type(binding->arena, type, 0) : type;
        binding->kernel = round_decimal;
        return true;
    }
    binding->type = type_simple(TYPE_LONG);
    binding->kernel = whole_double;
    if (type_is_real(type))
        return binding_cast(binding, 0, type_simple(TYPE_DOUBLE), err);
    binding->replacement = expr_cast(binding->scope, binding->arguments[0], binding->type, err);
    return binding->replacement != NULL;
}

const function_t functions_rounding[] = {
    {"round", "x NUMERIC, scale INT = 0 -> NUMERIC",
     "Rounds to scale places, which may be negative; a tie goes away from zero.",
     .bind = bind_places, .variant = HALF_UP},
    {"bround", "x NUMERIC, scale INT = 0 -> NUMERIC", "As round, but a tie goes to the even digit.",
     .bind = bind_places, .variant = HALF_EVEN},
    {"floor", "x NUMERIC -> NUMERIC", "Rounds down, to a BIGINT unless x is a DECIMAL.",
     .bind = bind_whole, .variant = FLOOR},
    {"floor", "x DECIMAL, scale INT -> NUMERIC", "Rounds down to scale places.",
     .bind = bind_places, .variant = FLOOR},
    {"ceil ceiling", "x NUMERIC -> NUMERIC", "Rounds up, to a BIGINT unless x is a DECIMAL.",
     .bind = bind_whole, .variant = CEILING},
    {"ceil ceiling", "x DECIMAL, scale INT -> NUMERIC", "Rounds up to scale places.",
     .bind = bind_places, .variant = CEILING},
    {0},
};
