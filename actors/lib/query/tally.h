// query/tally.h: what steps have counted and observed.
//
// Tallies of tasks add up to that of a batch, and those of batches to that of a commit. A tally
// stands by itself: it outlives the steps that made it, and can be sent to another actor.
#pragma once
#include "base/buffer.h"
#include "base/document.h"
#include "wire/frame.h"

// The member of a batch's progress under which its saved tally travels.
#define TALLY_MEMBER "tally"

// A zeroed tally is empty.
typedef struct {
    int64_t dropped_rows; // by expectations
    int64_t malformed_json;
    json_t *expectations;
    buffer_t observations;
} tally_t;

// Leaves it empty.
void tally_free(tally_t *self);

typedef struct {
    const char *actor, *name, *on_violation;
    int64_t passed, failed;
} tally_expectation_t;

void tally_add_expectation(tally_t *self, tally_expectation_t counts);

// `definition` and `state` are those of query/observation.h. A state of another definition than the
// ones before it cannot be merged with them, and takes their place. NULL is a state that was lost.
void tally_add_observed(tally_t *self, const char *name, const char *definition, int64_t now_us,
                        frame_t *state);

// As if the other's rows came after its own.
void tally_add(tally_t *self, const tally_t *other);

// The caller owns the document, which tally_add_saved takes in. That passes over NULL.
json_t *tally_save(tally_t *self);
void tally_add_saved(tally_t *self, const json_t *saved);

// The members that it gives a progress: `observedMetrics`, `expectations`, `numDroppedRows` and
// `numMalformedJson`.
json_t *tally_report(tally_t *self);

// Logs a line for each expectation under `warn` that was violated.
void tally_log_violations(const tally_t *self);
