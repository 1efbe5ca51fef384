// sink/delta_sink.h: the sink that appends to a Delta table, exactly once.
#pragma once
#include "plan/plan.h"

extern const plan_kind_t *const delta_sink_plan;
