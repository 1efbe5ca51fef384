// query/aggregate/moment.c: variance and standard deviation, by Welford's and Chan's updates.
#include "query/aggregate/aggregate.h"

#include <math.h>

enum { IS_SAMPLE = 1, IS_ROOT = 2 };

typedef struct {
    double count, mean;
    double squares; // the sum of squared distances from the mean
} moment_t;

static void update(const aggregate_t *self, void *cells, const aggregate_batch_t *batch)
{
    (void)self;
    const double *values = column_flatten(batch->arena, batch->arguments.children).values;
    for (uint32_t row = 0; row < batch->arguments.length; row++) {
        moment_t *cell = (moment_t *)cells + batch->ids[row];
        double distance = values[row] - cell->mean, step = distance / ++cell->count;
        cell->mean += step;
        cell->squares += distance * (distance - step);
    }
}

static void merge(const aggregate_t *self, void *cell, const void *later)
{
    (void)self;
    moment_t *total = cell;
    const moment_t *part = later;
    if (total->count == 0) {
        *total = *part;
    } else if (part->count > 0) {
        double distance = part->mean - total->mean, step = distance / (total->count + part->count);
        total->squares += part->squares + distance * step * total->count * part->count;
        total->mean += step * part->count;
        total->count += part->count;
    }
}

static bool finish(const aggregate_t *self, aggregate_final_t *final, err_t *err)
{
    (void)err;
    const moment_t *cells = final->cells;
    double *values = aggregate_new_values(self, final);
    for (uint32_t group = 0; group < final->group_count; group++) {
        double freedom = cells[group].count - (self->variant & IS_SAMPLE);
        if (freedom <= 0) {
            aggregate_set_null(final, group);
            continue;
        }
        double variance = cells[group].squares / freedom;
        values[group] = self->variant & IS_ROOT ? sqrt(variance) : variance;
    }
    return true;
}

static bool bind(aggregate_t *self, const expr_scope_t *scope, err_t *err)
{
    self->type = type_simple(TYPE_DOUBLE);
    self->cell_bytes = sizeof(moment_t);
    self->update = update;
    self->merge = merge;
    self->finish = finish;
    return aggregate_expect(self, scope, 0, self->type, err);
}

const aggregate_function_t aggregates_moment[] = {
    {"var_samp variance", 1, 1, bind, IS_SAMPLE},
    {"var_pop", 1, 1, bind, 0},
    {"stddev_samp stddev std", 1, 1, bind, IS_SAMPLE | IS_ROOT},
    {"stddev_pop", 1, 1, bind, IS_ROOT},
    {0},
};
