// sink/kafka/patience.h: lets the sync thread wait out the brokers, while the loop tells of it.
#pragma once
#include "runtime/actor.h"

// One try takes at most this long.
enum { PATIENCE_TRY_MS = 3000 };

typedef struct patience patience_t;

// Takes the actor's descriptor.
patience_t *patience_new(actor_t *actor);
void patience_destroy(patience_t **self_p);

// On the loop thread, in every round. Ends an actor that is to stop while the brokers are away.
void patience_report(patience_t *self);

// On the sync thread, after a try that failed with `err`. Pauses, and says whether to try again.
MUST_USE bool patience_endure(patience_t *self, err_t *err);
// On the sync thread, after one that worked. Returns true.
bool patience_recover(patience_t *self);
