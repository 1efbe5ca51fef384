// source/delta/adopt.h: starts a Delta source where Spark's stopped; see runtime/operations.h.
#pragma once
#include "plan/plan.h"

bool delta_source_adopt(const plan_actor_t *source, const json_t *offset, buffer_t *account,
                        err_t *err);
