// supervisor/restart.h: decides when an actor is hung, and whether a dead one starts again.
// No I/O and no clock.
//
// 1. The budget counts restarts in a row. Progress wipes the count: a batch, or RESTART_HEALTHY_MS
//    of running without a stall.
// 2. The first restart of a row is immediate. Each later one waits twice as long as the last.
// 3. Only time in which the supervisor was awake counts against an actor.
#pragma once
#include "base/base.h"

enum {
    RESTART_GIVE_UP = -1,
    RESTART_DELAY_MS_MIN = 25,
    RESTART_DELAY_MS_MAX = 5000,
    RESTART_HEALTHY_MS = 60000,
    RESTART_TICK_MS = 500, // the longest that the supervisor may mean to sleep
};

// A clock that stands nearly still while the supervisor or the machine is suspended.
typedef struct {
    int64_t now_ms;
    int64_t steady_ms; // when it was last advanced
} awake_clock_t;

void awake_clock_advance(awake_clock_t *self, int64_t steady_ms);

// The caller sets the three limits and zeroes the rest. All times are an awake clock's.
typedef struct {
    uint32_t max_restarts;
    int64_t heartbeat_timeout_ms, stall_timeout_ms;

    uint32_t in_a_row;
    int64_t started_ms, heard_ms, stalled_ms;
} restart_t;

typedef enum { HEALTH_FINE, HEALTH_SILENT, HEALTH_STALLED } health_t;

void restart_on_start(restart_t *self, int64_t now_ms);
// `batches` counts those of the present process.
void restart_on_heartbeat(restart_t *self, int64_t now_ms, int64_t batches, int64_t stalled_ms);
health_t restart_health(const restart_t *self, int64_t now_ms);

// Spends a restart on a death that one may cure. Gives the delay before it, or RESTART_GIVE_UP.
int64_t restart_on_death(restart_t *self);
