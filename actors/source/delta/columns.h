// source/delta/columns.h: the columns that a Delta source has in its plan.
#pragma once
#include "plan/plan.h"

// Those of the table, and of the sinks that write it in this pipeline. Fails with ERR_CONFIG.
MUST_USE const type_t *columns_of_source(const plan_t *plan, const plan_actor_t *source,
                                         arena_t *arena, err_t *err);
