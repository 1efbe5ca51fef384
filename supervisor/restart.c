// supervisor/restart.c: the restart policy.
#include "supervisor/restart.h"

void awake_clock_advance(awake_clock_t *self, int64_t steady_ms)
{
    self->now_ms += MIN_OF(steady_ms - self->steady_ms, RESTART_TICK_MS);
    self->steady_ms = steady_ms;
}

void restart_on_start(restart_t *self, int64_t now_ms)
{
    self->started_ms = self->heard_ms = now_ms;
    self->stalled_ms = 0;
}

void restart_on_heartbeat(restart_t *self, int64_t now_ms, int64_t batches, int64_t stalled_ms)
{
    // An actor that was suspended with us sees the pause as a stall, which our clock did not see.
    self->stalled_ms = MIN_OF(stalled_ms, self->stalled_ms + now_ms - self->heard_ms);
    self->heard_ms = now_ms;
    if (batches > 0 || now_ms - self->started_ms - self->stalled_ms >= RESTART_HEALTHY_MS)
        self->in_a_row = 0;
}

health_t restart_health(const restart_t *self, int64_t now_ms)
{
    if (now_ms - self->heard_ms >= self->heartbeat_timeout_ms)
        return HEALTH_SILENT;
    return self->stalled_ms >= self->stall_timeout_ms ? HEALTH_STALLED : HEALTH_FINE;
}

int64_t restart_on_death(restart_t *self)
{
    if (self->in_a_row >= self->max_restarts)
        return RESTART_GIVE_UP;
    uint32_t earlier = self->in_a_row++;
    if (earlier == 0)
        return 0;
    return MIN_OF((int64_t)RESTART_DELAY_MS_MIN << MIN_OF(earlier - 1, 20), RESTART_DELAY_MS_MAX);
}
