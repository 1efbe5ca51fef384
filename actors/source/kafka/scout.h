// source/kafka/scout.h: takes a census now and then, on the pool, and says when Kafka is away.
//
// On the same trips it tells the consumer group what the sinks have committed.
#pragma once
#include "source/kafka/intake.h"

typedef struct {
    task_t task;
    intake_t *intake;
    kafka_client_t *client;
    lane_t trips;
    int64_t started_ms, due_ms;
    int64_t failing_since_ms; // CLOCK_NEVER while all is well

    // The task's while it is out.
    census_t census;
    json_t *topics; // whether each that has been seen is compacted
    json_t *to_tell;
    bool has_census;
    err_t err;

    json_t *marked; // the offsets after so many batches, to tell once those are committed
    uint64_t marked_batch;
    json_t *told;
    bool has_warned_of_group;
} scout_t;

MUST_USE bool scout_init(scout_t *self, intake_t *intake, err_t *err);
// Tells the group a last time, which blocks for a moment.
void scout_free(scout_t *self);

// Sets out when it is time. With `may_update`, hands a new census to the intake.
void scout_advance(scout_t *self, bool may_update);
