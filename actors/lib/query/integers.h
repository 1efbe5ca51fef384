// query/integers.h: booleans, integers, dates and timestamps as int64_t, so one loop serves all.
#pragma once
#include "column/column.h"

bool integers_can_hold(const type_t *type);

// Both results borrow from `arena` and from what they were given. Nulls are the caller's concern.
const int64_t *integers_from_column(arena_t *arena, const column_t *column);
column_t integers_to_column(arena_t *arena, const type_t *type, const int64_t *values,
                            uint32_t count);
