// supervisor/supervisor.h: keeps a pipeline's actors running until all have ended.
//
// Beside the heartbeats of runtime/control.h, its socket takes {"ask": "status"} and
// {"ask": "stop"}. Both give {"actors": {ACTOR: child_describe()}}.
#pragma once
#include "supervisor/command.h"

// The caller holds the lock of the checkpoint root, and has started no thread.
exit_status_t supervisor_run(const plan_t *plan, bool fail_fast);
