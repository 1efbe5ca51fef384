// query/aggregate/sketch.c: approx_count_distinct, as a HyperLogLog sketch of xxhash64 values.
//
// Small counts come from the share of empty registers, as Spark's do. Larger ones use the estimator
// of Ertl's "New cardinality estimation algorithms for HyperLogLog sketches", which needs none of
// the tables of bias that Spark has, and so differs from it slightly.
#include "query/aggregate/aggregate.h"

#include <math.h>

enum { INDEX_BITS_MIN = 4, INDEX_BITS_MAX = 18, RANK_MAX = 64 };

// The second argument is the hash of the first, and a cell is a byte for each register.
static void update(const aggregate_t *self, void *cells, const aggregate_batch_t *batch)
{
    const uint64_t *hashes = column_flatten(batch->arena, &batch->arguments.children[1]).values;
    int index_bits = __builtin_ctzll(self->cell_bytes);
    for (uint32_t row = 0; row < batch->arguments.length; row++) {
        uint8_t *held = (uint8_t *)cells + batch->ids[row] * self->cell_bytes +
                        (hashes[row] >> (64 - index_bits));
        int rank = __builtin_clzll(hashes[row] << index_bits | self->cell_bytes / 2) + 1;
        *held = (uint8_t)MAX_OF(*held, rank);
    }
}

static void merge(const aggregate_t *self, void *cell, const void *later)
{
    uint8_t *total = cell;
    const uint8_t *part = later;
    for (size_t i = 0; i < self->cell_bytes; i++)
        total[i] = MAX_OF(total[i], part[i]);
}

// What the empty registers add to the harmonic sum, for a share of them below 1.
static double weigh_empty(double share)
{
    double sum = share;
    for (int step = 0; share > 0; step++) {
        share *= share;
        sum += ldexp(share, step);
    }
    return sum;
}

static double estimate(const uint8_t *registers, size_t count)
{
    uint32_t by_rank[RANK_MAX] = {0};
    for (size_t i = 0; i < count; i++)
        by_rank[registers[i] % RANK_MAX]++;
    double size = (double)count, empty_share = by_rank[0] / size;
    if (empty_share > 0.45)
        return -size * log(empty_share);
    double sum = size * weigh_empty(empty_share);
    for (int rank = 1; rank < RANK_MAX; rank++)
        sum += ldexp(by_rank[rank], -rank);
    return size * size / (2 * M_LN2 + 1.5 / size) / sum;
}

static bool finish(const aggregate_t *self, aggregate_final_t *final, err_t *err)
{
    (void)err;
    const uint8_t *cells = final->cells;
    int64_t *values = aggregate_new_values(self, final);
    for (uint32_t group = 0; group < final->group_count; group++)
        values[group] = llround(estimate(cells + group * self->cell_bytes, self->cell_bytes));
    return true;
}

static bool bind(aggregate_t *self, const expr_scope_t *scope, err_t *err)
{
    double deviation = 0.05;
    if (self->count == 2) {
        const column_t *given =
            aggregate_take_constant(self, scope, 1, type_simple(TYPE_DOUBLE), err);
        if (!given)
            return false;
        deviation = column_get(given, 0).real;
    }
    double index_bits = ceil(2 * log2(1.106 / deviation));
    if (!(index_bits >= INDEX_BITS_MIN && index_bits <= INDEX_BITS_MAX)) {
        return err_set(
            err, ERR_CONFIG,
            "[DATATYPE_MISMATCH.VALUE_OUT_OF_RANGE] %s: the relative deviation is %g, and "
            "must be from 0.0022 to 0.39",
            self->name, deviation);
    }
    const expr_t **arguments = ARENA_NEW(scope->arena, const expr_t *, 2);
    arguments[0] = self->arguments[0];
    arguments[1] = expr_call(scope, "xxhash64", self->arguments, 1, err);
    self->arguments = arguments;
    self->count = 2;
    self->type = type_simple(TYPE_LONG);
    self->cell_bytes = (size_t)1 << (int)index_bits;
    self->update = update;
    self->merge = merge;
    self->finish = finish;
    return arguments[1] != NULL;
}

const aggregate_function_t aggregates_sketch[] = {
    {"approx_count_distinct", 1, 2, bind, 0},
    {0},
};
