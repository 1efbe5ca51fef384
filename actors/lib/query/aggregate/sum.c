// query/aggregate/sum.c: counts, sums and averages.
//
// Integers and decimals add up exactly, so only the total can overflow, whatever the order of rows.
#include "column/ddl.h"
#include "expr/decimal.h"
#include "query/aggregate/aggregate.h"
#include "query/integers.h"

enum { IS_AVERAGE = 1, IS_TRY = 2 };

typedef struct {
    int64_t count;
    double sum;
} real_sum_t;

typedef struct {
    int64_t count;
    int64_t wraps; // how many times 2^128 the true sum exceeds `sum`
    int128_t sum;
} exact_sum_t;

static void update_count(const aggregate_t *self, void *cells, const aggregate_batch_t *batch)
{
    (void)self;
    int64_t *counts = cells;
    if (batch->group_count == 1) {
        counts[0] += batch->arguments.length;
        return;
    }
    for (uint32_t row = 0; row < batch->arguments.length; row++)
        counts[batch->ids[row]]++;
}

static void update_count_if(const aggregate_t *self, void *cells, const aggregate_batch_t *batch)
{
    (void)self;
    const uint8_t *bits = column_flatten(batch->arena, batch->arguments.children).values;
    for (uint32_t row = 0; row < batch->arguments.length; row++)
        ((int64_t *)cells)[batch->ids[row]] += bits_get(bits, row);
}

static void merge_count(const aggregate_t *self, void *cell, const void *later)
{
    (void)self;
    *(int64_t *)cell += *(const int64_t *)later;
}

static bool finish_count(const aggregate_t *self, aggregate_final_t *final, err_t *err)
{
    (void)err;
    memcpy(aggregate_new_values(self, final), final->cells, final->group_count * sizeof(int64_t));
    return true;
}

static bool bind_count(aggregate_t *self, const expr_scope_t *scope, err_t *err)
{
    (void)scope, (void)err;
    self->type = type_simple(TYPE_LONG);
    self->cell_bytes = sizeof(int64_t);
    self->update = update_count;
    self->merge = merge_count;
    self->finish = finish_count;
    return true;
}

static bool bind_count_if(aggregate_t *self, const expr_scope_t *scope, err_t *err)
{
    bind_count(self, scope, err);
    self->update = update_count_if;
    return aggregate_expect(self, scope, 0, type_simple(TYPE_BOOLEAN), err);
}

static void update_real(const aggregate_t *self, void *cells, const aggregate_batch_t *batch)
{
    (void)self;
    const double *values = column_flatten(batch->arena, batch->arguments.children).values;
    for (uint32_t row = 0; row < batch->arguments.length; row++) {
        real_sum_t *cell = (real_sum_t *)cells + batch->ids[row];
        cell->count++;
        cell->sum += values[row];
    }
}

static void merge_real(const aggregate_t *self, void *cell, const void *later)
{
    (void)self;
    real_sum_t *total = cell;
    const real_sum_t *part = later;
    total->count += part->count;
    total->sum += part->sum;
}

static bool finish_real(const aggregate_t *self, aggregate_final_t *final, err_t *err)
{
    (void)err;
    double *values = aggregate_new_values(self, final);
    for (uint32_t group = 0; group < final->group_count; group++) {
        const real_sum_t *cell = (const real_sum_t *) final->cells + group;
        if (cell->count == 0)
            aggregate_set_null(final, group);
        else
            values[group] = cell->sum / (self->variant & IS_AVERAGE ? (double)cell->count : 1);
    }
    return true;
}

ALWAYS_INLINE void add_exactly(exact_sum_t *cell, int128_t value, int64_t count)
{
    __int128 sum;
    if (UNLIKELY(__builtin_add_overflow(cell->sum, value, &sum)))
        cell->wraps += value < 0 ? -1 : 1;
    cell->sum = sum;
    cell->count += count;
}

static void update_exact(const aggregate_t *self, void *cells, const aggregate_batch_t *batch)
{
    exact_sum_t *sums = cells;
    if (self->type->kind == TYPE_DECIMAL) {
        const int128_t *values = column_flatten(batch->arena, batch->arguments.children).values;
        for (uint32_t row = 0; row < batch->arguments.length; row++)
            add_exactly(&sums[batch->ids[row]], values[row], 1);
    } else {
        const int64_t *values = integers_from_column(batch->arena, batch->arguments.children);
        for (uint32_t row = 0; row < batch->arguments.length; row++)
            add_exactly(&sums[batch->ids[row]], values[row], 1);
    }
}

static void merge_exact(const aggregate_t *self, void *cell, const void *later)
{
    (void)self;
    const exact_sum_t *part = later;
    add_exactly(cell, part->sum, part->count);
    ((exact_sum_t *)cell)->wraps += part->wraps;
}

// False if the result does not fit its type.
static bool store_exact(const aggregate_t *self, const exact_sum_t *cell, void *value)
{
    static const type_t whole = {.kind = TYPE_DECIMAL, .precision = TYPE_DECIMAL_DIGITS_MAX};
    const type_t *to = self->type->kind == TYPE_DECIMAL ? self->type : &whole;
    int128_t result = cell->sum;
    if (cell->wraps != 0 || !decimal_fits(result, TYPE_DECIMAL_DIGITS_MAX))
        return false;
    if (self->variant & IS_AVERAGE &&
        !decimal_divide((decimal_t){cell->sum, aggregate_type(self, 0)->scale},
                        (decimal_t){cell->count, 0}, to, &result))
        return false;
    if (self->type->kind == TYPE_DECIMAL)
        return decimal_fits(*(int128_t *)value = result, to->precision);
    if (self->type->kind == TYPE_YEAR_MONTH)
        return (*(int32_t *)value = (int32_t)result) == result;
    return (*(int64_t *)value = (int64_t)result) == result;
}

static bool finish_exact(const aggregate_t *self, aggregate_final_t *final, err_t *err)
{
    char *values = aggregate_new_values(self, final);
    for (uint32_t group = 0; group < final->group_count; group++) {
        const exact_sum_t *cell = (const exact_sum_t *) final->cells + group;
        if (cell->count > 0 && store_exact(self, cell, values + group * type_width(self->type)))
            continue;
        if (cell->count > 0 && !(self->variant & IS_TRY)) {
            return err_set(
                err, ERR_REFUSED,
                "[ARITHMETIC_OVERFLOW] %s: the result does not fit %s; use try_%s to get "
                "NULL instead, or cast the values to DOUBLE",
                self->name, ddl_type_string(final->arena, self->type),
                self->variant & IS_AVERAGE ? "avg" : "sum");
        }
        aggregate_set_null(final, group);
    }
    return true;
}

// NULL if the values add up as doubles.
static const type_t *exact_type(arena_t *arena, const type_t *input, bool is_average)
{
    if (input->kind == TYPE_DECIMAL) {
        return type_decimal(
            arena, MIN_OF(input->precision + (is_average ? 4 : 10), TYPE_DECIMAL_DIGITS_MAX),
            MIN_OF(input->scale + (is_average ? 4 : 0), TYPE_DECIMAL_DIGITS_MAX));
    }
    if (!is_average && type_is_integral(input))
        return type_simple(TYPE_LONG);
    if (!is_average && type_is_interval(input))
        return input;
    if (input->kind == TYPE_DAY_TIME)
        return type_interval(INTERVAL_DAY, INTERVAL_SECOND);
    return input->kind == TYPE_YEAR_MONTH ? type_interval(INTERVAL_YEAR, INTERVAL_MONTH) : NULL;
}

static bool bind_sum(aggregate_t *self, const expr_scope_t *scope, err_t *err)
{
    self->type = exact_type(scope->arena, aggregate_type(self, 0), self->variant & IS_AVERAGE);
    if (self->type) {
        self->cell_bytes = sizeof(exact_sum_t);
        self->update = update_exact;
        self->merge = merge_exact;
        self->finish = finish_exact;
        return true;
    }
    self->type = type_simple(TYPE_DOUBLE);
    self->cell_bytes = sizeof(real_sum_t);
    self->update = update_real;
    self->merge = merge_real;
    self->finish = finish_real;
    return aggregate_expect(self, scope, 0, self->type, err);
}

const aggregate_function_t aggregates_sum[] = {
    {"count", 1, UINT32_MAX, bind_count, 0},
    {"count_if", 1, 1, bind_count_if, 0},
    {"sum", 1, 1, bind_sum, 0},
    {"try_sum", 1, 1, bind_sum, IS_TRY},
    {"avg mean", 1, 1, bind_sum, IS_AVERAGE},
    {"try_avg", 1, 1, bind_sum, IS_AVERAGE | IS_TRY},
    {0},
};
