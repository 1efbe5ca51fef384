// sink/kafka/patience.c: lets the sync thread wait out the brokers.
#include "sink/kafka/patience.h"
#include "base/clock.h"

#include <pthread.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum { PAUSE_US = 100000 };

struct patience {
    actor_t *actor;
    int64_t limit_ms;
    int64_t since_ms; // the sync thread's

    pthread_mutex_t mutex; // for the two below
    err_t trouble;
    bool is_stopping;
};

patience_t *patience_new(actor_t *actor)
{
    const plan_actor_t *spec = actor->spec;
    patience_t *self = NEW(patience_t, 1);
    self->actor = actor;
    self->limit_ms = spec->trigger.kind == TRIGGER_AVAILABLE_NOW
                         ? document_integer(spec->options, "outageTimeout")
                         : CLOCK_NEVER;
    self->since_ms = CLOCK_NEVER;
    pthread_mutex_init(&self->mutex, NULL);
    actor->descriptor = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    return self;
}

void patience_destroy(patience_t **self_p)
{
    if (*self_p)
        close((*self_p)->actor->descriptor);
    free(*self_p);
    *self_p = NULL;
}

void patience_report(patience_t *self)
{
    actor_t *actor = self->actor;
    if (actor->is_readable)
        eventfd_read(actor->descriptor, &(eventfd_t){0});
    pthread_mutex_lock(&self->mutex);
    bool has_trouble = self->trouble.kind != ERR_NONE;
    report_set_trouble(&actor->report, has_trouble ? self->trouble.text : NULL);
    self->is_stopping |= has_trouble && actor->is_stopping;
    pthread_mutex_unlock(&self->mutex);
    if (!has_trouble || !actor->is_stopping)
        return;
    for (size_t i = 0; i < actor->inlet_count; i++)
        inlet_leave(actor->inlets[i], OUTCOME_STOPPED);
    actor_end(actor, OUTCOME_STOPPED);
}

// Says whether the actor has ended.
static bool post(patience_t *self, const err_t *trouble)
{
    pthread_mutex_lock(&self->mutex);
    self->trouble = *trouble;
    pthread_mutex_unlock(&self->mutex);
    eventfd_write(self->actor->descriptor, 1);
    if (trouble->kind != ERR_NONE)
        usleep(PAUSE_US);
    pthread_mutex_lock(&self->mutex);
    bool is_stopping = self->is_stopping;
    pthread_mutex_unlock(&self->mutex);
    return is_stopping;
}

bool patience_endure(patience_t *self, err_t *err)
{
    int64_t now_ms = clock_steady_ms();
    self->since_ms = MIN_OF(self->since_ms, now_ms);
    if (err->kind == ERR_TRANSIENT && now_ms - self->since_ms >= self->limit_ms)
        err->kind = ERR_REFUSED;
    return err->kind == ERR_TRANSIENT && !post(self, err);
}

bool patience_recover(patience_t *self)
{
    if (self->since_ms != CLOCK_NEVER)
        post(self, &(err_t){.kind = ERR_NONE});
    self->since_ms = CLOCK_NEVER;
    return true;
}
