// source/delta/batch.h: reads the files of a recipe, for a new batch or a replay.
#pragma once
#include "source/driver.h"

// A batch that has been planned and not yet stored. It is offered until it is.
typedef struct {
    json_t *recipe;
    json_t *state; // after it
    err_t failure; // in place of both
} pending_t;

void pending_clear(pending_t *self);

// `arenas` are scratch, one for each of the pool's threads. A batch clears `pending` once it is
// stored.
reading_t *delta_batch_new(const actor_t *actor, arena_t *arenas, pending_t *pending);
MUST_USE reading_t *delta_batch_replay(const actor_t *actor, arena_t *arenas, span_t recipe,
                                       err_t *err);
