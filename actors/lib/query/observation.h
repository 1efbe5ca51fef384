// query/observation.h: the aggregates of an `observe` step, taken in parts that merge exactly.
//
// A *state* is a chunk with the partial results over some rows. A *definition* is a text that holds
// all that is needed to merge states and finish them, in any process.
#pragma once
#include "base/document.h"
#include "expr/expr.h"
#include "wire/frame.h"

typedef struct observation observation_t;

// `sql` is an array of select lists. `columns` are those that the scope can bind, which may be more
// than its schema. The result lives in the scope's arena. Fails with ERR_CONFIG.
MUST_USE const observation_t *observation_bind(const expr_scope_t *scope, const type_t *columns,
                                               const json_t *sql, err_t *err);

const char *observation_definition(const observation_t *self);
void observation_mark_columns(const observation_t *self, bool *is_read);

// The state over these rows, which the caller owns.
MUST_USE frame_t *observation_run(const observation_t *self, expr_run_t *run, const column_t *rows,
                                  err_t *err);

// One state for the rows of several, in their order.
MUST_USE frame_t *observation_merge(const char *definition, frame_t *const *states, size_t count,
                                    err_t *err);

// An object of each metric's name and value.
MUST_USE json_t *observation_finish(const char *definition, frame_t *state, int64_t now_us,
                                    err_t *err);
