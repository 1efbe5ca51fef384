// delta/walk.h: the data files of one version of a table, a batch at a time and in no order.
//
// Memory grows with the file actions since the checkpoint and with its largest row group, not with
// the table.
#pragma once
#include "base/clock.h"
#include "delta/action.h"
#include "delta/segment.h"

typedef struct delta_walk delta_walk_t;

// Walks the live files, and those removed at `removed_since_ms` or later; CLOCK_NEVER gives none of
// these. `segment` comes from delta_head_load, and must outlive the walk.
delta_walk_t *delta_walk_new(const delta_segment_t *segment, int64_t removed_since_ms);
void delta_walk_destroy(delta_walk_t **self_p);

// Gives flat rows of delta_action_type, each an add or a remove, and none at the end. They are
// borrowed until the next call.
MUST_USE bool delta_walk_next(delta_walk_t *self, column_t *rows, err_t *err);
