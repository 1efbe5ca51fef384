// supervisor/spawn.h: starts an actor's process, and hands it the frozen plan.
#pragma once
#include "plan/plan.h"

#include <sys/types.h>

// The exit status of a child that could not become `weir actor`.
enum { SPAWN_EXEC_FAILED = 127 };

// Leaves the plan and the run's id where every later child will inherit them. The first call must
// come before any thread starts.
MUST_USE bool spawn_prepare(const plan_t *plan, const char *run_id, err_t *err);

// Runs `weir actor` from this very binary, in a process group of its own. The child dies with the
// calling thread. Returns its id, or -1.
MUST_USE pid_t spawn_actor(const plan_t *plan, const plan_actor_t *actor, err_t *err);

// The child's side. `run_id` lives as long as the process.
bool spawn_is_child(void);
MUST_USE plan_t *spawn_inherit(const plan_kind_t *const *kinds, const char **run_id, err_t *err);
