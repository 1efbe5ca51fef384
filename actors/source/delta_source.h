// source/delta_source.h: the source that streams a Delta table.
#pragma once
#include "plan/plan.h"

extern const plan_kind_t *const delta_source_plan;
