// sink/delta/writer.h: the target that writes a Delta table.
#pragma once
#include "delta/table.h"
#include "sink/target.h"

extern const target_t delta_target, delta_merge_target;

// What a sink's options ask of its table. It borrows them.
delta_wish_t delta_wish_of(const plan_actor_t *sink, const type_t *schema);
