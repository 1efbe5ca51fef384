// supervisor/child.h: one supervised actor, through all of its processes.
//
//     WAITING ──► ALIVE ──► FINISHED, STOPPED or FAILED
//        ▲──────────┘
#pragma once
#include "plan/plan.h"
#include "supervisor/restart.h"

#include <sys/types.h>

typedef enum {
    CHILD_WAITING, // for its start, or a restart
    CHILD_ALIVE,
    CHILD_FINISHED,
    CHILD_STOPPED,
    CHILD_FAILED,
} child_phase_t;

typedef struct {
    const plan_actor_t *actor;
    child_phase_t phase;
    pid_t pid;      // 0 unless it is alive
    int64_t due_ms; // while it waits
    restart_t policy;
    uint32_t restarts;
    bool was_cut_short;     // stopped before the end of an availableNow run
    json_t *report;         // the last of the present or latest process, or NULL
    json_t *earlier_totals; // of the processes before that one
    enum { KILL_NONE, KILL_HUNG, KILL_ORDERED } kill;
    err_t trouble; // why the latest process ended, if not by choice
} child_t;

void child_init(child_t *self, const plan_actor_t *actor);
void child_free(child_t *self);

// Starts a process that is due, and kills one that hangs.
void child_tend(child_t *self, const plan_t *plan, int64_t now_ms);
void child_on_heartbeat(child_t *self, const json_t *message, int64_t now_ms);
void child_on_exit(child_t *self, int wait_status, bool is_draining, int64_t now_ms);
// Calls off any restart. With `at_once`, also kills the process.
void child_stop(child_t *self, bool at_once);

static inline bool child_has_ended(const child_t *self)
{
    return self->phase >= CHILD_FINISHED;
}

// One of a report's states, or "RESTARTING".
const char *child_state(const child_t *self);
// One of a report's totals, over all processes.
int64_t child_total(const child_t *self, const char *name);
// {state, pid, restarts, totals, exception, report}, which the caller owns.
json_t *child_describe(const child_t *self);
