// expr/functions/math.c: signs, powers, logarithms, trigonometry and random numbers.
#include "expr/function.h"

#include <math.h>

enum { NEGATE, ABSOLUTE };

#define CHANGE_SIGN(kernel, c_type, least)                                                         \
    KERNEL(c_type, kernel)                                                                         \
    {                                                                                              \
        uint32_t at = row;                                                                         \
        const c_type *values = call_resolve(call, 0, &at)->values;                                 \
        if (UNLIKELY(values[at] == (least)))                                                       \
            return call_fail(call, row, "ARITHMETIC_OVERFLOW", "%s(%s) does not fit %s",           \
                             call->name, call_show(call, 0, row),                                  \
                             ddl_type_string(call->arena, call->type));                            \
        return (c_type)(call->variant == NEGATE || values[at] < 0 ? -values[at] : values[at]);     \
    }
CHANGE_SIGN(change_byte, int8_t, INT8_MIN)
CHANGE_SIGN(change_short, int16_t, INT16_MIN)
CHANGE_SIGN(change_int, int32_t, INT32_MIN)
CHANGE_SIGN(change_long, int64_t, INT64_MIN)

KERNEL(int128_t, change_decimal)
{
    int128_t value = call_decimal(call, 0, row);
    return call->variant == NEGATE || value < 0 ? -value : value;
}

KERNEL(float, change_float)
{
    return call->variant == NEGATE ? -call_float(call, 0, row) : fabsf(call_float(call, 0, row));
}

KERNEL(double, change_double)
{
    return call->variant == NEGATE ? -call_double(call, 0, row) : fabs(call_double(call, 0, row));
}

static bool bind_change(binding_t *binding, err_t *err)
{
    (void)err;
    static kernel_t *const kernels[] = {
        [TYPE_BYTE] = change_byte,       [TYPE_SHORT] = change_short,
        [TYPE_INT] = change_int,         [TYPE_LONG] = change_long,
        [TYPE_FLOAT] = change_float,     [TYPE_DOUBLE] = change_double,
        [TYPE_DECIMAL] = change_decimal, [TYPE_DAY_TIME] = change_long,
        [TYPE_YEAR_MONTH] = change_int,
    };
    binding->kernel = kernels[binding->type->kind];
    return true;
}

// Defines the kernel `name`_of, for a formula in x.
#define OF_DOUBLE(name, formula)                                                                   \
    KERNEL(double, name##_of)                                                                      \
    {                                                                                              \
        double x = call_double(call, 0, row);                                                      \
        return formula;                                                                            \
    }

// Spark's logarithms are null outside their domain.
ALWAYS_INLINE double above(call_t *call, uint32_t row, double x, double bound)
{
    if (x <= bound)
        call_null(call, row);
    return x;
}

OF_DOUBLE(sign, x > 0 ? 1 : x < 0 ? -1 : x)
OF_DOUBLE(rint, rint(x))
OF_DOUBLE(sqrt, sqrt(x))
OF_DOUBLE(cbrt, (double)cbrtl(x)) // cbrt itself misses some whole roots
OF_DOUBLE(exp, exp(x))
OF_DOUBLE(expm1, expm1(x))
OF_DOUBLE(ln, log(above(call, row, x, 0)))
OF_DOUBLE(log2, log(above(call, row, x, 0)) / M_LN2)
OF_DOUBLE(log10, log10(above(call, row, x, 0)))
OF_DOUBLE(log1p, log1p(above(call, row, x, -1)))
OF_DOUBLE(sin, sin(x))
OF_DOUBLE(cos, cos(x))
OF_DOUBLE(tan, tan(x))
OF_DOUBLE(cot, 1 / tan(x))
OF_DOUBLE(sec, 1 / cos(x))
OF_DOUBLE(csc, 1 / sin(x))
OF_DOUBLE(asin, asin(x))
OF_DOUBLE(acos, acos(x))
OF_DOUBLE(atan, atan(x))
OF_DOUBLE(sinh, sinh(x))
OF_DOUBLE(cosh, cosh(x))
OF_DOUBLE(tanh, tanh(x))
OF_DOUBLE(asinh, asinh(x))
OF_DOUBLE(acosh, acosh(x))
OF_DOUBLE(atanh, atanh(x))
OF_DOUBLE(degrees, 180 / M_PI * x)
OF_DOUBLE(radians, M_PI / 180 * x)
OF_DOUBLE(log, log(above(call, row, call_double(call, 1, row), 0)) / log(above(call, row, x, 0)))
OF_DOUBLE(atan2, atan2(x + 0.0, call_double(call, 1, row) + 0.0)) // Spark drops the sign of zeros
OF_DOUBLE(hypot, hypot(x, call_double(call, 1, row)))

KERNEL(double, sign_of_interval)
{
    int64_t value = call_scalar(call, 0, row).integer;
    return (value > 0) - (value < 0);
}

KERNEL(double, power)
{
    double base = call_double(call, 0, row), exponent = call_double(call, 1, row);
    return fabs(base) == 1 && !isfinite(exponent) ? NAN : pow(base, exponent); // C gives 1
}

KERNEL(int64_t, factorial)
{
    int32_t n = call_int(call, 0, row);
    int64_t product = 1;
    if (n < 0 || n > 20)
        call_null(call, row);
    for (; n > 1 && n <= 20; n--)
        product *= n;
    return product;
}

static double as_double(const call_t *call, uint32_t index, uint32_t row)
{
    return call_type(call, index)->kind == TYPE_DOUBLE
               ? call_double(call, index, row)
               : (double)call_scalar(call, index, row).integer;
}

KERNEL(int64_t, width_bucket)
{
    double value = as_double(call, 0, row), from = as_double(call, 1, row);
    double to = as_double(call, 2, row);
    int64_t count = call_long(call, 3, row);
    if (count <= 0 || count == INT64_MAX || isnan(value) || from == to || !isfinite(from) ||
        !isfinite(to)) {
        call_null(call, row);
        return 0;
    }
    if (from < to ? value < from : value > from)
        return 0;
    if (from < to ? value >= to : value <= to)
        return count + 1;
    double before = (double)count * fabs(value - from) / fabs(to - from);
    return isnan(before) ? 1 : before < 0x1p63 ? (int64_t)before + 1 : count;
}

// From 0 up to but not including 1: SplitMix64's number for this draw.
static double uniform(const call_t *call, uint32_t row, uint64_t draw)
{
    uint64_t salt =
        call->count > 0 && !call_is_null(call, 0, row) ? (uint64_t)call_long(call, 0, row) : 0;
    uint64_t bits = (call->seed ^ salt) + (2 * (uint64_t)row + draw + 1) * 0x9E3779B97F4A7C15u;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9u;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBu;
    return (double)((bits ^ bits >> 31) >> 11) * 0x1p-53;
}

KERNEL(double, random_uniform)
{
    return uniform(call, row, 0);
}

// The Box-Muller transform.
KERNEL(double, random_normal)
{
    return sqrt(-2 * log(1 - uniform(call, row, 0))) * cos(2 * M_PI * uniform(call, row, 1));
}

#define SIGNED "x NUMERIC|DAYTIME|YEARMONTH -> x"
#define REAL "x DOUBLE -> DOUBLE"
#define BUCKET(type) "value " type ", min " type ", max " type ", count BIGINT -> BIGINT"

const function_t functions_math[] = {
    {"abs", SIGNED, "The absolute value.", .bind = bind_change, .variant = ABSOLUTE},
    {"negative", SIGNED, "The same as -x.", .bind = bind_change, .variant = NEGATE},
    {"positive", SIGNED, "The same as +x.", .rewrite = "x"},
    {"sign signum", REAL, "-1.0, 0.0 or 1.0.", .kernel = sign_of},
    {"sign signum", "x DAYTIME|YEARMONTH -> DOUBLE", NULL, .kernel = sign_of_interval},
    {"rint", REAL, "The nearest whole number; a tie goes to the even one.", .kernel = rint_of},
    {"sqrt", REAL, "The square root; NaN for a negative x.", .kernel = sqrt_of},
    {"cbrt", REAL, "The cube root.", .kernel = cbrt_of},
    {"pow power", "base DOUBLE, exponent DOUBLE -> DOUBLE", "A power.", .kernel = power},
    {"exp", REAL, "e to the power of x.", .kernel = exp_of},
    {"expm1", REAL, "exp(x) - 1, accurate near 0.", .kernel = expm1_of},
    {"ln log", REAL, "The natural logarithm; null unless x is positive.", .kernel = ln_of},
    {"log", "base DOUBLE, x DOUBLE -> DOUBLE", "The logarithm to a base.", .kernel = log_of},
    {"log2", REAL, "The logarithm to base 2.", .kernel = log2_of},
    {"log10", REAL, "The logarithm to base 10.", .kernel = log10_of},
    {"log1p", REAL, "ln(1 + x), accurate near 0.", .kernel = log1p_of},
    {"sin", REAL, "The sine of x radians.", .kernel = sin_of},
    {"cos", REAL, "The cosine.", .kernel = cos_of},
    {"tan", REAL, "The tangent.", .kernel = tan_of},
    {"cot", REAL, "The cotangent.", .kernel = cot_of},
    {"sec", REAL, "The secant.", .kernel = sec_of},
    {"csc", REAL, "The cosecant.", .kernel = csc_of},
    {"asin", REAL, "The inverse sine.", .kernel = asin_of},
    {"acos", REAL, "The inverse cosine.", .kernel = acos_of},
    {"atan", REAL, "The inverse tangent.", .kernel = atan_of},
    {"atan2", "y DOUBLE, x DOUBLE -> DOUBLE", "The angle of the point (x, y).", .kernel = atan2_of},
    {"sinh", REAL, "The hyperbolic sine.", .kernel = sinh_of},
    {"cosh", REAL, "The hyperbolic cosine.", .kernel = cosh_of},
    {"tanh", REAL, "The hyperbolic tangent.", .kernel = tanh_of},
    {"asinh", REAL, "The inverse hyperbolic sine.", .kernel = asinh_of},
    {"acosh", REAL, "The inverse hyperbolic cosine.", .kernel = acosh_of},
    {"atanh", REAL, "The inverse hyperbolic tangent.", .kernel = atanh_of},
    {"hypot", "x DOUBLE, y DOUBLE -> DOUBLE", "sqrt(x² + y²).", .kernel = hypot_of},
    {"degrees", REAL, "Radians as degrees.", .kernel = degrees_of},
    {"radians", REAL, "Degrees as radians.", .kernel = radians_of},
    {"pi", "-> DOUBLE", "π.", .rewrite = "3.141592653589793D"},
    {"e", "-> DOUBLE", "Euler's number.", .rewrite = "2.718281828459045D"},
    {"factorial", "n INT -> BIGINT", "n!, or null unless n is from 0 to 20.", .kernel = factorial},
    {"width_bucket", BUCKET("DOUBLE"),
     "Which of count equal buckets, from 1, holds the value; 0 and count + 1 lie outside.",
     .kernel = width_bucket},
    {"width_bucket", BUCKET("DAYTIME"), NULL, .kernel = width_bucket},
    {"width_bucket", BUCKET("YEARMONTH"), NULL, .kernel = width_bucket},
    {"rand random", "seed BIGINT? -> DOUBLE",
     "Uniform from 0 up to 1. A replayed batch gets the same numbers, but they are not Spark's.",
     .kernel = random_uniform, .flags = FUNCTION_VOLATILE | FUNCTION_SEES_NULLS},
    {"randn", "seed BIGINT? -> DOUBLE", "As rand, from the standard normal distribution.",
     .kernel = random_normal, .flags = FUNCTION_VOLATILE | FUNCTION_SEES_NULLS},
    {0},
};
