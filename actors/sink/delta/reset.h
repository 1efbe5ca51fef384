// sink/delta/reset.h: moves a sink's place in its table's log; see runtime/operations.h.
//
// A reset is one commit. It sets the sink's txns, and carries the marks that any commit of the sink
// does, so recovery takes it for the last one and looks no further back.
#pragma once
#include "runtime/operations.h"

MUST_USE bool delta_reset_foresee(const plan_actor_t *sink, reset_t *reset, err_t *err);
MUST_USE bool delta_reset_apply(const plan_actor_t *sink, reset_t *reset, err_t *err);
