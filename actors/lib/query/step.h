// query/step.h: bound steps, as their binder and their runner see them.
#pragma once
#include "query/observation.h"
#include "query/projection.h"
#include "query/steps.h"

// One of `condition`, `projection` and `observation` is set.
typedef struct {
    const char *title;     // for errors, as in "expect 'has an id'"
    const type_t *columns; // that its expressions see: its input's, and then any `_metadata`
    bool reads_metadata;

    const expr_t *condition;
    const projection_t *projection;
    const observation_t *observation;
    const char *name;         // of an expectation or an observation
    const char *on_violation; // NULL but for an expectation
    const char *sql;          // of a condition
} step_t;

struct steps {
    const char *actor;
    const step_t *steps;
    size_t count;
    const type_t *schema;
};

static inline bool step_acts_by(const step_t *self, const char *on_violation)
{
    return self->on_violation && strcmp(self->on_violation, on_violation) == 0;
}
