// runtime/steps.c: takes rows through an actor's steps.
#include "runtime/steps.h"
#include "query/filter.h"

#include <xxhash.h>

passage_t passage_of_batch(const steps_t *steps, const char *stream, uint64_t batch,
                           int64_t time_ms)
{
    return (passage_t){steps, time_ms, XXH3_64bits_withSeed(stream, strlen(stream), batch)};
}

bool passage_run(const passage_t *self, uint64_t part, arena_t *arena, traced_t *rows,
                 tally_t *tally, err_t *err)
{
    if (!self->steps)
        return true;
    steps_run_t run = {.run = {.arena = arena,
                               .now_us = self->time_ms * 1000,
                               .seed = XXH3_64bits_withSeed(&part, sizeof part, self->seed)},
                       .metadata = &rows->metadata,
                       .tally = tally};
    column_t result;
    if (!steps_run(self->steps, &run, &rows->columns, &result, err))
        return traced_blame(rows, run.run.failed_row, err);
    rows->columns = result;
    selection_t parents = {run.parents, result.length};
    if (run.parents && rows->metadata.type)
        rows->metadata = selection_take(arena, &rows->metadata, parents);
    if (run.parents && rows->origin.type)
        rows->origin = selection_take(arena, &rows->origin, parents);
    return true;
}
