// source/delta/feed.h: follows a table's log, and cuts what it gives a stream into batches.
//
// Its calls block, and it serves one thread at a time. A batch never spans a change of the table's
// metadata. A commit that stops the stream does so only when all before it has been taken.
#pragma once
#include "source/delta/listing.h"
#include "source/delta/recipe.h"

typedef struct feed feed_t;

// Goes on from a stored state, or with NULL starts where the source's options say. Reads nothing.
feed_t *feed_new(const plan_t *plan, const plan_actor_t *source, const json_t *state);
void feed_destroy(feed_t **self_p);

// Finds the table's newest version, which is -1 while there is no table, and checks that it is
// still the table that the stream is of.
MUST_USE bool feed_look(feed_t *self, int64_t *latest, err_t *err);

// The recipe of the next batch, from versions up to `last`, which feed_look has seen. It has no
// files if there are none to read, though it may still end later than it starts.
MUST_USE json_t *feed_take(feed_t *self, int64_t last, err_t *err);

// The files that have been listed and not taken.
amount_t feed_backlog(const feed_t *self);
