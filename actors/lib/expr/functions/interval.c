// expr/functions/interval.c: makes intervals, and does arithmetic on them and on points in time.
#include "expr/decimal.h"
#include "expr/functions/timeline.h"

#include <math.h>

static int64_t overflow(call_t *call, uint32_t row)
{
    return call_fail(call, row, "INTERVAL_ARITHMETIC_OVERFLOW",
                     "the result for %s%s%s is too long for an interval", call_show(call, 0, row),
                     call->count > 1 ? " and " : "",
                     call->count > 1 ? call_show(call, 1, row) : "");
}

// As KERNEL for an interval of either kind. The body's result need not fit.
#define KERNEL_INTERVAL(name)                                                                      \
    ALWAYS_INLINE int128_t name##_row(KERNEL_ROW);                                                 \
    static void name(call_t *call)                                                                 \
    {                                                                                              \
        void *values = call_new_values(call);                                                      \
        CALL_EACH_ROW (call, row)                                                                  \
            store(call, values, row, name##_row(call, row));                                       \
    }                                                                                              \
    ALWAYS_INLINE int128_t name##_row(KERNEL_ROW)

ALWAYS_INLINE void store(call_t *call, void *values, uint32_t row, int128_t value)
{
    bool is_day_time = call->type->kind == TYPE_DAY_TIME;
    if (value != (is_day_time ? (int64_t)value : (int32_t)value))
        overflow(call, row);
    else if (is_day_time)
        ((int64_t *)values)[row] = (int64_t)value;
    else
        ((int32_t *)values)[row] = (int32_t)value;
}

KERNEL_INTERVAL(make_day_time)
{
    int64_t minutes = ((int64_t)call_int(call, 0, row) * 24 + call_int(call, 1, row)) * 60 +
                      call_int(call, 2, row);
    return (int128_t)minutes * TIMELINE_MINUTE_US + call_decimal(call, 3, row);
}

KERNEL_INTERVAL(make_year_month)
{
    return (int64_t)call_int(call, 0, row) * 12 + call_int(call, 1, row);
}

static const type_t *whole_interval(type_kind_t kind)
{
    return kind == TYPE_DAY_TIME ? type_interval(INTERVAL_DAY, INTERVAL_SECOND)
                                 : type_interval(INTERVAL_YEAR, INTERVAL_MONTH);
}

// The variant is the kind of interval.
static bool bind_make(binding_t *binding, err_t *err)
{
    (void)err;
    binding->type = whole_interval(binding->variant);
    return true;
}

// ---- Sums and differences. The variant is the sign of the right side. ----

ALWAYS_INLINE int128_t step_of(const call_t *call, uint32_t row)
{
    return (int128_t)call->variant * timeline_interval(call, 1, row);
}

KERNEL_INTERVAL(add_intervals)
{
    return timeline_interval(call, 0, row) + step_of(call, row);
}

KERNEL_INTERVAL(subtract_dates)
{
    return ((int128_t)call_int(call, 0, row) - call_int(call, 1, row)) * CALENDAR_DAY_US;
}

KERNEL_INTERVAL(subtract_timestamps)
{
    return (int128_t)timeline_local(call, 0, row) - timeline_local(call, 1, row);
}

KERNEL(int32_t, move_date)
{
    int64_t days = call_int(call, 0, row), step = timeline_interval(call, 1, row);
    if (call_type(call, 1)->kind == TYPE_DAY_TIME)
        return timeline_date(call, row, days + step / CALENDAR_DAY_US * call->variant);
    return timeline_date(call, row,
                         timeline_add_months(days, timeline_date(call, row, step * call->variant)));
}

KERNEL(int64_t, move_timestamp)
{
    return call_type(call, 1)->kind == TYPE_DAY_TIME
               ? timeline_move(call, 0, row, step_of(call, row))
               : timeline_move_months(call, 0, row, step_of(call, row));
}

static void swap_sides(binding_t *binding)
{
    const expr_t *left = binding->arguments[0];
    binding->arguments[0] = binding->arguments[1];
    binding->arguments[1] = left;
}

static bool refuse(const binding_t *binding, err_t *err)
{
    return binding_fail(binding, err, "DATATYPE_MISMATCH.BINARY_OP_DIFF_TYPES",
                        "cannot take %s and %s",
                        ddl_simple_string(binding->arena, binding_type(binding, 0)),
                        ddl_simple_string(binding->arena, binding_type(binding, 1)));
}

static bool is_untyped(const type_t *type)
{
    return type->kind == TYPE_VOID || type->kind == TYPE_STRING;
}

// Text is moved as a timestamp, and is text again afterwards.
static bool bind_text_move(binding_t *binding, err_t *err)
{
    if (!binding_cast(binding, 0, type_simple(TYPE_TIMESTAMP), err) ||
        !binding_forward(binding, binding->variant > 0 ? "time+" : "time-", err))
        return false;
    binding->replacement =
        expr_cast(binding->scope, binding->replacement, type_simple(TYPE_STRING), err);
    return binding->replacement != NULL;
}

// The right side is an interval.
static bool bind_move(binding_t *binding, err_t *err)
{
    const type_t *left = binding_type(binding, 0), *right = binding_type(binding, 1);
    if (left->kind == right->kind || left->kind == TYPE_VOID) {
        binding->kernel = add_intervals;
        return (binding->type = binding_unify(binding, 0, 1, err)) != NULL;
    }
    if (left->kind == TYPE_STRING && right->kind == TYPE_DAY_TIME)
        return bind_text_move(binding, err);
    if (!type_is_datetime(left))
        return refuse(binding, err);
    bool gains_clock = left->kind == TYPE_DATE && right->end_field > INTERVAL_DAY;
    binding->type = gains_clock ? type_simple(TYPE_TIMESTAMP) : left;
    binding->kernel = binding->type->kind == TYPE_DATE ? move_date : move_timestamp;
    return binding_cast(binding, 0, binding->type, err);
}

static bool bind_difference(binding_t *binding, err_t *err)
{
    // The difference is one of clock times, so a side that is such a time must stay as it is.
    for (uint32_t i = 0; i < 2; i++) {
        const type_t *side = binding_type(binding, i);
        if (side->kind == TYPE_TIMESTAMP_NTZ && !binding_cast(binding, 1 - i, side, err))
            return false;
    }
    const type_t *type = binding_unify(binding, 0, 1, err);
    if (!type)
        return false;
    bool is_date = type->kind == TYPE_DATE;
    binding->kernel = is_date ? subtract_dates : subtract_timestamps;
    binding->type = type_interval(INTERVAL_DAY, is_date ? INTERVAL_DAY : INTERVAL_SECOND);
    return true;
}

// Which side of a sum goes on the left: a point in time, then text, then an interval.
static int rank_in_sum(const type_t *type)
{
    return type_is_datetime(type) ? 3 : type->kind == TYPE_STRING ? 2 : type_is_interval(type);
}

static bool bind_sum(binding_t *binding, err_t *err)
{
    bool is_plus = binding->variant > 0;
    if (is_plus && rank_in_sum(binding_type(binding, 0)) < rank_in_sum(binding_type(binding, 1)))
        swap_sides(binding);
    const type_t *left = binding_type(binding, 0), *right = binding_type(binding, 1);
    if (type_is_interval(right))
        return bind_move(binding, err);
    if (right->kind == TYPE_VOID && (is_plus || type_is_interval(left))) {
        const type_t *step = type_is_interval(left) ? left : whole_interval(TYPE_DAY_TIME);
        return binding_cast(binding, 1, step, err) && bind_move(binding, err);
    }
    if (left->kind == TYPE_DATE && type_is_integral(right) && right->kind != TYPE_LONG)
        return binding_forward(binding, is_plus ? "date_add" : "date_sub", err);
    if (!is_plus && (type_is_datetime(left) || is_untyped(left)) &&
        (type_is_datetime(right) || is_untyped(right)))
        return bind_difference(binding, err);
    return refuse(binding, err);
}

// ---- Products and quotients, rounded half away from zero. The variant is the operator. ----

static int64_t divided_by_zero(call_t *call, uint32_t row)
{
    return call_fail(call, row, "INTERVAL_DIVIDED_BY_ZERO",
                     "%s is divided by zero; use try_divide to get NULL instead",
                     call_show(call, 0, row));
}

KERNEL_INTERVAL(scale_exactly)
{
    static const type_t whole = {TYPE_DECIMAL, .precision = TYPE_DECIMAL_DIGITS_MAX};
    decimal_t interval = {timeline_interval(call, 0, row), 0};
    decimal_t number = {call_decimal(call, 1, row), call_type(call, 1)->scale};
    if (call->variant == '/' && number.unscaled == 0)
        return divided_by_zero(call, row);
    int128_t result;
    bool fits = call->variant == '/' ? decimal_divide(interval, number, &whole, &result)
                                     : decimal_multiply(interval, number, &whole, &result);
    return fits ? result : overflow(call, row);
}

KERNEL_INTERVAL(scale_by_real)
{
    double interval = (double)timeline_interval(call, 0, row), number = call_double(call, 1, row);
    if (call->variant == '/' && number == 0)
        return divided_by_zero(call, row);
    double result = round(call->variant == '/' ? interval / number : interval * number);
    return fabs(result) <= 0x1p63 ? (int128_t)result : overflow(call, row);
}

static bool bind_scale(binding_t *binding, err_t *err)
{
    if (binding->variant == '*' && !type_is_interval(binding_type(binding, 0)))
        swap_sides(binding);
    const type_t *left = binding_type(binding, 0), *right = binding_type(binding, 1);
    if (!type_is_interval(left) || !(type_is_numeric(right) || is_untyped(right)))
        return refuse(binding, err);
    bool is_exact = type_is_numeric(right) && !type_is_real(right);
    binding->type = whole_interval(left->kind);
    binding->kernel = is_exact ? scale_exactly : scale_by_real;
    return binding_cast(
        binding, 1, is_exact ? coerce_to_decimal(binding->arena, right) : type_simple(TYPE_DOUBLE),
        err);
}

#define SIDES "left ANY, right ANY -> any"

const function_t functions_interval[] = {
    {"make_dt_interval",
     "days INT = 0, hours INT = 0, mins INT = 0, secs DECIMAL(18,6) = 0 -> interval",
     "The sum of these, as an INTERVAL DAY TO SECOND.", .kernel = make_day_time, .bind = bind_make,
     .variant = TYPE_DAY_TIME},
    {"make_ym_interval", "years INT = 0, months INT = 0 -> interval",
     "The sum of these, as an INTERVAL YEAR TO MONTH.", .kernel = make_year_month,
     .bind = bind_make, .variant = TYPE_YEAR_MONTH},
    {"time+", SIDES, .bind = bind_sum, .variant = 1},
    {"time-", SIDES, .bind = bind_sum, .variant = -1},
    {"time*", SIDES, .bind = bind_scale, .variant = '*'},
    {"time/", SIDES, .bind = bind_scale, .variant = '/'},
    {0},
};
