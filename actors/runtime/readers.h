// runtime/readers.h: how far back the sources of a pipeline still read a Delta table.
#pragma once
#include "plan/plan.h"

// The oldest version that one of them needs, or INT64_MAX. Blocks.
MUST_USE bool readers_oldest_version(const plan_t *plan, const char *table, int64_t *version,
                                     err_t *err);
