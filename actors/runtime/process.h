// runtime/process.h: runs one actor as this process.
#pragma once
#include "plan/plan.h"

typedef enum {
    PROCESS_DONE = 0,    // reached the end, or drained when asked to
    PROCESS_FAILED = 1,  // for good
    PROCESS_LOCKED = 3,  // another process is this actor
    PROCESS_STOPPED = 4, // drained before the end of an availableNow run
    PROCESS_RETRY = 75,  // failed, but a restart may cure it
} process_exit_t;

// `run_id` is the supervisor's, the same for all restarts; NULL if there is no supervisor, and then
// SIGINT and SIGTERM drain the actor. Errors have been logged when it returns.
process_exit_t process_run(const plan_t *plan, const plan_actor_t *actor, const char *run_id);

// The report of an actor that is not running, from its checkpoint; see runtime/control.h. Its state
// is "NEW" if it has never run, and "STOPPED" if it was killed. The caller owns it.
MUST_USE json_t *process_stored_report(const plan_actor_t *actor, err_t *err);
