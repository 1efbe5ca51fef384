// query/projection.h: a select list: expressions, aliases, `*`, `* EXCEPT (…)`, `a.*`, and the
// generators explode, posexplode, inline (each also with _outer) and json_tuple.
//
// A projection never changes once bound, so any number of threads may run it.
#pragma once
#include "expr/expr.h"

typedef struct projection projection_t;

// The result lives in the scope's arena. Fails with ERR_CONFIG. The scope's `intercept` sees every
// item but stars and generators. Output names may repeat.
MUST_USE const projection_t *projection_bind(const expr_scope_t *scope, ast_list_t items,
                                             err_t *err);

const type_t *projection_schema(const projection_t *self);

// Sets `is_read[i]` for each input column that it reads.
void projection_mark_columns(const projection_t *self, bool *is_read);

// The result borrows from `rows` and the run's arena. Unless `parents` is NULL, `*parents` says
// which of `rows` each result row came from, or is NULL if that is the row of the same number. On
// failure the run's `failed_row` is one of `rows`.
MUST_USE bool projection_run(const projection_t *self, expr_run_t *run, const column_t *rows,
                             column_t *result, const uint32_t **parents, err_t *err);
