// supervisor/kinds.h: the kinds of actor that this program has.
#pragma once
#include "plan/plan.h"

// Ends with NULL.
const plan_kind_t *const *kinds_all(void);
