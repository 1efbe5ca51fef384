// sink/delta/merge_batch.h: gathers the rows of a merge, and refuses those that did not parse.
#pragma once
#include "column/builder.h"
#include "plan/plan.h"

// What one merge may hold in memory.
#define MERGE_BATCH_BYTES_MAX (GIB + GIB / 2)

// A copy of the chunks as rows of `schema`, for any thread to make. A corrupt or rescued row is
// ERR_REFUSED.
MUST_USE builder_t *merge_batch_new(const plan_actor_t *sink, const type_t *schema,
                                    const column_t *chunks, size_t count, err_t *err);

// Appends the rows of `more`, whose schema may be narrower.
MUST_USE bool merge_batch_extend(builder_t *self, builder_t *more, err_t *err);
