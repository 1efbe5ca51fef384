// expr/functions/arithmetic.c: + - * / div % and their relatives, on numbers.
#include "expr/decimal.h"
#include "expr/node.h"

#include <math.h>

typedef enum { ADD, SUBTRACT, MULTIPLY, DIVIDE, QUOTIENT, REMAINDER, PMOD } operator_t;

static const struct {
    const char *symbol;
    const char *try_form;
} operators[] = {
    [ADD] = {"+", "try_add"},           [SUBTRACT] = {"-", "try_subtract"},
    [MULTIPLY] = {"*", "try_multiply"}, [DIVIDE] = {"/", "try_divide"},
    [QUOTIENT] = {"div", "try_divide"}, [REMAINDER] = {"%", "try_mod"},
    [PMOD] = {"pmod", "try_mod"},
};

static bool fail(call_t *call, uint32_t row, const char *error_class, const char *what)
{
    return call_fail(call, row, error_class, "%s %s %s %s; use %s to get NULL instead",
                     call_show(call, 0, row), operators[call->variant].symbol,
                     call_show(call, 1, row), what, operators[call->variant].try_form);
}

static bool overflow(call_t *call, uint32_t row)
{
    const type_t *type = call->type;
    const char *error_class = type->kind == TYPE_DECIMAL
                                  ? "NUMERIC_VALUE_OUT_OF_RANGE.WITH_SUGGESTION"
                              : type->kind < TYPE_INT ? "BINARY_ARITHMETIC_OVERFLOW"
                                                      : "ARITHMETIC_OVERFLOW";
    bool is_shown = !call->is_try && !call->has_failed;
    return fail(call, row, error_class,
                is_shown
                    ? arena_printf(call->arena, "overflows %s", ddl_type_string(call->arena, type))
                    : "");
}

static bool by_zero(call_t *call, uint32_t row)
{
    return fail(call, row, call->variant >= REMAINDER ? "REMAINDER_BY_ZERO" : "DIVIDE_BY_ZERO",
                "divides by zero");
}

// ---- + - * on integers, and + - * / on floats ----

// Defines a kernel that runs `apply` on every row, null or not, with no branch. `apply` stores the
// result and is true on a fault; only if there was one are the rows gone through again for it.
#define KERNEL_SWEEP(name, type, apply, report)                                                    \
    ALWAYS_INLINE bool name##_sweep(const type *left, size_t left_step, const type *right,         \
                                    size_t right_step, __typeof__(type) *restrict result,          \
                                    size_t length)                                                 \
    {                                                                                              \
        unsigned faults = 0;                                                                       \
        _Pragma("GCC unroll 4") for (size_t i = 0; i < length; i++) faults |=                      \
            apply(left[i * left_step], right[i * right_step], &result[i]);                         \
        return faults;                                                                             \
    }                                                                                              \
    static void name(call_t *call)                                                                 \
    {                                                                                              \
        call_operand_t left = call_operand(call, 0), right = call_operand(call, 1);                \
        const type *a = left.values, *b = right.values;                                            \
        __typeof__(type) *result = call_new_raw_values(call);                                      \
        if (!CALL_WITH_STEPS(name##_sweep, left, right, result, call->length))                     \
            return;                                                                                \
        CALL_EACH_ROW (call, row) {                                                                \
            if (apply(a[row * left.step], b[row * right.step], &result[row]))                      \
                report(call, row);                                                                 \
        }                                                                                          \
    }

#define REAL_ADD(a, b, result) (*(result) = (a) + (b), false)
#define REAL_SUBTRACT(a, b, result) (*(result) = (a) - (b), false)
#define REAL_MULTIPLY(a, b, result) (*(result) = (a) * (b), false)
#define REAL_DIVIDE(a, b, result) (*(result) = (a) / (b), (b) == 0)

#define SWEEPS(name, integer_step, real_step)                                                      \
    KERNEL_SWEEP(name##_bytes, int8_t, integer_step, overflow)                                     \
    KERNEL_SWEEP(name##_shorts, int16_t, integer_step, overflow)                                   \
    KERNEL_SWEEP(name##_ints, int32_t, integer_step, overflow)                                     \
    KERNEL_SWEEP(name##_longs, int64_t, integer_step, overflow)                                    \
    KERNEL_SWEEP(name##_floats, float, real_step, overflow)                                        \
    KERNEL_SWEEP(name##_doubles, double, real_step, overflow)
SWEEPS(add, __builtin_add_overflow, REAL_ADD)
SWEEPS(subtract, __builtin_sub_overflow, REAL_SUBTRACT)
SWEEPS(multiply, __builtin_mul_overflow, REAL_MULTIPLY)
KERNEL_SWEEP(divide_doubles, double, REAL_DIVIDE, by_zero)

// ---- div, % and pmod ----

KERNEL(int64_t, quotient_longs)
{
    int64_t left = call_scalar(call, 0, row).integer, right = call_scalar(call, 1, row).integer;
    if (right == 0)
        return by_zero(call, row);
    return left == INT64_MIN && right == -1 ? overflow(call, row) : left / right;
}

// Spark's pmod adds the divisor to a negative remainder, in an INT or wider that wraps around.
#define KERNEL_REMAINDER(name, type, sum_type)                                                     \
    KERNEL(type, name)                                                                             \
    {                                                                                              \
        type left = CALL_VALUE(call, 0, row, type), right = CALL_VALUE(call, 1, row, type);        \
        if (right == 0 || right == -1)                                                             \
            return right == 0 && by_zero(call, row);                                               \
        type rest = (type)(left % right);                                                          \
        if (call->variant != PMOD || rest >= 0)                                                    \
            return rest;                                                                           \
        return (type)((sum_type)((uint64_t)rest + (uint64_t)right) % right);                       \
    }
KERNEL_REMAINDER(remainder_bytes, int8_t, int32_t)
KERNEL_REMAINDER(remainder_shorts, int16_t, int32_t)
KERNEL_REMAINDER(remainder_ints, int32_t, int32_t)
KERNEL_REMAINDER(remainder_longs, int64_t, int64_t)

#define KERNEL_REAL_REMAINDER(name, type, modulo)                                                  \
    KERNEL(type, name)                                                                             \
    {                                                                                              \
        type right = CALL_VALUE(call, 1, row, type);                                               \
        if (right == 0)                                                                            \
            return by_zero(call, row);                                                             \
        type rest = modulo(CALL_VALUE(call, 0, row, type), right);                                 \
        return call->variant == PMOD && rest < 0 ? modulo(rest + right, right) : rest;             \
    }
KERNEL_REAL_REMAINDER(remainder_floats, float, fmodf)
KERNEL_REAL_REMAINDER(remainder_doubles, double, fmod)

#define BY_KIND(name)                                                                              \
    {                                                                                              \
        [TYPE_BYTE] = name##_bytes, name##_shorts, name##_ints, name##_longs, name##_floats,       \
        name##_doubles                                                                             \
    }
static kernel_t *const kernels[][TYPE_DOUBLE + 1] = {
    [ADD] = BY_KIND(add),
    [SUBTRACT] = BY_KIND(subtract),
    [MULTIPLY] = BY_KIND(multiply),
    [DIVIDE] = {[TYPE_DOUBLE] = divide_doubles},
    [QUOTIENT] = {[TYPE_LONG] = quotient_longs},
    [REMAINDER] = BY_KIND(remainder),
    [PMOD] = BY_KIND(remainder),
};

// ---- Decimals ----

ALWAYS_INLINE decimal_t decimal_of(const call_t *call, uint32_t index, uint32_t row)
{
    return (decimal_t){call_decimal(call, index, row), call_type(call, index)->scale};
}

static const type_t any_whole = {.kind = TYPE_DECIMAL, .precision = TYPE_DECIMAL_DIGITS_MAX};

// With a negative divisor the sum is further from zero, and so has the same remainder.
static bool decimal_pmod(decimal_t left, decimal_t right, const type_t *to, int128_t *result)
{
    return decimal_remainder(left, right, to, result) &&
           (*result >= 0 || right.unscaled < 0 ||
            decimal_add((decimal_t){*result, to->scale}, right, to, result));
}

KERNEL(int128_t, calculate_decimals)
{
    static bool (*const steps[])(decimal_t, decimal_t, const type_t *, int128_t *) = {
        [ADD] = decimal_add,       [SUBTRACT] = decimal_add,        [MULTIPLY] = decimal_multiply,
        [DIVIDE] = decimal_divide, [REMAINDER] = decimal_remainder, [PMOD] = decimal_pmod};
    decimal_t left = decimal_of(call, 0, row), right = decimal_of(call, 1, row);
    if (call->variant >= DIVIDE && right.unscaled == 0)
        return by_zero(call, row);
    right.unscaled *= call->variant == SUBTRACT ? -1 : 1;
    int128_t result;
    return steps[call->variant](left, right, call->type, &result) ? result : overflow(call, row);
}

// For + - * whose type has room for every result.
static void calculate_small_decimals(call_t *call)
{
    call_operand_t left = call_operand(call, 0), right = call_operand(call, 1);
    const uint128_t *a = left.values, *b = right.values;
    uint128_t *restrict result = call_new_raw_values(call);
    size_t length = call->length;
    if (call->variant == MULTIPLY) {
        for (size_t i = 0; i < length; i++)
            result[i] = a[i * left.step] * b[i * right.step];
        return;
    }
    uint128_t a_factor = (uint128_t)decimal_powers[call->type->scale - call_type(call, 0)->scale];
    uint128_t b_factor = (uint128_t)decimal_powers[call->type->scale - call_type(call, 1)->scale];
    b_factor = call->variant == SUBTRACT ? -b_factor : b_factor;
    for (size_t i = 0; i < length; i++)
        result[i] = a[i * left.step] * a_factor + b[i * right.step] * b_factor;
}

KERNEL(int64_t, quotient_decimals)
{
    decimal_t right = decimal_of(call, 1, row);
    if (right.unscaled == 0)
        return by_zero(call, row);
    // Spark keeps the low bits of a quotient that is too large, which is no use to anyone.
    int128_t result;
    bool ok = decimal_quotient(decimal_of(call, 0, row), right, &any_whole, &result);
    return ok && result == (int64_t)result ? (int64_t)result : overflow(call, row);
}

static void bind_decimals(binding_t *binding)
{
    enum { KEPT_SCALE = 6 };
    const type_t *left = binding_type(binding, 0), *right = binding_type(binding, 1);
    int left_whole = left->precision - left->scale, right_whole = right->precision - right->scale;
    int whole = MIN_OF(left_whole, right_whole), scale = MAX_OF(left->scale, right->scale);
    if (binding->variant == ADD || binding->variant == SUBTRACT) {
        whole = MAX_OF(left_whole, right_whole) + 1;
    } else if (binding->variant == MULTIPLY) {
        whole = left_whole + right_whole + 1;
        scale = left->scale + right->scale;
    } else if (binding->variant == DIVIDE) {
        whole = left_whole + right->scale;
        scale = MAX_OF(KEPT_SCALE, left->scale + right->precision + 1);
    }
    bool has_room = whole + scale <= TYPE_DECIMAL_DIGITS_MAX;
    if (!has_room)
        scale = MAX_OF(TYPE_DECIMAL_DIGITS_MAX - whole, MIN_OF(scale, KEPT_SCALE));
    binding->type =
        type_decimal(binding->arena, has_room ? whole + scale : TYPE_DECIMAL_DIGITS_MAX, scale);
    binding->kernel =
        has_room && binding->variant <= MULTIPLY ? calculate_small_decimals : calculate_decimals;
    binding->flags |= binding->kernel == calculate_small_decimals ? FUNCTION_CHEAP : 0;
}

// ---- Binding ----

static bool is_temporal(const type_t *type)
{
    return type_is_datetime(type) || type_is_interval(type);
}

static bool wrong_type(const binding_t *binding, err_t *err)
{
    return binding_fail(binding, err, "DATATYPE_MISMATCH.BINARY_OP_WRONG_TYPE",
                        "%s does not work on %s; cast to a number%s",
                        operators[binding->variant].symbol,
                        ddl_type_string(binding->arena, binding_type(binding, 0)),
                        binding->variant == QUOTIENT ? " that is an integer or a decimal" : "");
}

static bool bind_quotient(binding_t *binding, err_t *err)
{
    const type_t *type = binding_type(binding, 0);
    binding->type = type_simple(TYPE_LONG);
    binding->kernel = type->kind == TYPE_DECIMAL ? quotient_decimals : quotient_longs;
    return (type_is_numeric(type) && !type_is_real(type)) || type_is_interval(type) ||
           type->kind == TYPE_VOID || wrong_type(binding, err);
}

static bool bind_operator(binding_t *binding, err_t *err)
{
    operator_t operation = (operator_t)binding->variant;
    if (operation <= DIVIDE &&
        (is_temporal(binding_type(binding, 0)) || is_temporal(binding_type(binding, 1))))
        return binding_forward(
            binding, arena_printf(binding->arena, "time%s", operators[operation].symbol), err);
    binding->flags |= operation >= DIVIDE ? FUNCTION_BACKWARDS : 0;
    if (operation == DIVIDE && binding_type(binding, 0)->kind == TYPE_VOID &&
        !binding_cast(binding, 0, type_simple(TYPE_DOUBLE), err))
        return false;
    if (!binding_operands(binding, err))
        return false;
    if (operation == QUOTIENT)
        return bind_quotient(binding, err);
    const type_t *type = binding_type(binding, 0);
    if (type->kind == TYPE_DECIMAL) {
        bind_decimals(binding);
        return true;
    }
    if (!type_is_numeric(type) && type->kind != TYPE_VOID)
        return wrong_type(binding, err);
    binding->type =
        operation == DIVIDE || type->kind == TYPE_VOID ? type_simple(TYPE_DOUBLE) : type;
    binding->kernel = kernels[operation][binding->type->kind];
    binding->flags |= operation <= DIVIDE ? FUNCTION_CHEAP : 0;
    return binding_cast(binding, 0, binding->type, err) &&
           binding_cast(binding, 1, binding->type, err);
}

KERNEL_BUILD(negate)
{
    scalar_t value = call_scalar(call, 0, row);
    if (type_is_real(call->type))
        value.real = -value.real;
    else if (call->type->kind == TYPE_DECIMAL)
        value.decimal = -value.decimal;
    else if (value.integer == INT64_MIN >> (64 - 8 * type_width(call->type)))
        call_fail(call, row,
                  type_is_interval(call->type) ? "INTERVAL_ARITHMETIC_OVERFLOW"
                                               : "ARITHMETIC_OVERFLOW",
                  "-(%s) overflows %s", call_show(call, 0, row),
                  ddl_type_string(call->arena, call->type));
    else
        value.integer = -value.integer;
    builder_append_scalar(out, value);
}

#define OPERATOR(names, operation, flags_, help)                                                   \
    {                                                                                              \
        names, "a ANY, b ANY -> number", help, .bind = bind_operator, .flags = (flags_),           \
                                               .variant = (operation)                              \
    }

const function_t functions_arithmetic[] = {
    OPERATOR("+", ADD, 0, "The sum of numbers or intervals, or a date or time moved on."),
    OPERATOR("-", SUBTRACT, 0, "The difference of numbers, intervals, dates or times."),
    OPERATOR("*", MULTIPLY, 0, "The product of numbers, or of an interval and a number."),
    OPERATOR("/", DIVIDE, 0, "The quotient: a DOUBLE, a decimal for decimals, or an interval."),
    OPERATOR("div", QUOTIENT, 0, "The quotient, cut to a BIGINT."),
    OPERATOR("% mod", REMAINDER, 0, "The remainder, with the sign of a."),
    OPERATOR("pmod", PMOD, 0, "The remainder, never negative for a positive b."),
    OPERATOR("try_add", ADD, FUNCTION_TRY, "a + b, or null on overflow."),
    OPERATOR("try_subtract", SUBTRACT, FUNCTION_TRY, "a - b, or null on overflow."),
    OPERATOR("try_multiply", MULTIPLY, FUNCTION_TRY, "a * b, or null on overflow."),
    OPERATOR("try_divide", DIVIDE, FUNCTION_TRY, "a / b, or null if b is 0 or on overflow."),
    OPERATOR("try_mod", REMAINDER, FUNCTION_TRY, "a % b, or null if b is 0."),
    {"negative", "expr NUMERIC|DAYTIME|YEARMONTH -> expr", "The same as -expr.", .kernel = negate},
    {"positive", "expr NUMERIC|DAYTIME|YEARMONTH -> expr", "The same as +expr.", .rewrite = "expr"},
    {0},
};
