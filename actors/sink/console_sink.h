// sink/console_sink.h: the sink that prints each batch.
#pragma once
#include "plan/plan.h"

extern const plan_kind_t *const console_sink_plan;
