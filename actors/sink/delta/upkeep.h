// sink/delta/upkeep.h: writes log checkpoints, cleans the log and compacts, beside a sink's
// commits.
//
// It has a thread of its own, so that no row waits for it. The table is whole without any of this,
// so a failure is only logged.
#pragma once
#include "delta/table.h"
#include "format/parquet/writer.h"
#include "runtime/actor.h"

typedef struct upkeep upkeep_t;

// Takes the actor's `descriptor`.
upkeep_t *upkeep_new(actor_t *actor, parquet_compression_t compression);
// Cancels a compaction that is under way.
void upkeep_destroy(upkeep_t **self_p);

// On the sync thread, after each commit. `adds` has the bodies of its add actions.
void upkeep_note_commit(upkeep_t *self, delta_table_t *table, const json_t *adds);

// On the loop thread, in every round: starts whatever is due.
void upkeep_advance(upkeep_t *self, lane_t *lane);
