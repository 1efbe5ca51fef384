// fanout/spill.h: moves the journal's oldest payloads to disk, and reads them back.
//
// Segments are files with no name, in the fan-out's checkpoint folder, so a crash leaves none
// behind.
#pragma once
#include "fanout/junction.h"
#include "runtime/actor.h"

typedef struct {
    actor_t *actor;
    junction_t *junction;
    segment_t *segment; // that the next write goes to
    lane_t writes, reads;
    size_t writing_bytes;
    bool *is_loading; // for each branch
    bool is_full;     // the last write failed, or would have left the sinks too little of the disk
    char reason[ERR_TEXT_BYTES];
} spill_t;

void spill_init(spill_t *self, actor_t *actor, junction_t *junction);
void spill_free(spill_t *self);

// Starts the writes and reads that are due, and unpins consumers whose backlog does not fit.
void spill_advance(spill_t *self);
