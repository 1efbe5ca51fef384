// fanout/fanout.h: the actor that gives one stream to several consumers, each at its own pace.
#pragma once
#include "plan/plan.h"

extern const plan_kind_t *const fanout_plan;
