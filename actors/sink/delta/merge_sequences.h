// sink/delta/merge_sequences.h: the highest sequence value of every key that a sink has merged,
// deleted keys included. They are kept in the table's folder, outside its rows:
//
//   _weir_merge/SINK/GENERATION.json   {"format": 1, "keys": […], "sequenceBy": […], "files": […]}
//   _weir_merge/SINK/part-….parquet    the key columns and the sequence columns
//
// 1. No file ever changes, and a generation is durable before a commit names it.
// 2. The version of the table's txn `weir-merge:SINK` names the generation that counts, so the
//    values move with the rows or not at all. With no such txn, or with -1, there are none.
// 3. What the named generation does not need is removed only after that commit.
#pragma once
#include "plan/plan.h"
#include "query/filter.h"
#include "query/merge/keyed.h"
#include "sink/delta/merge_job.h"
#include "sink/delta/standing.h"

app_id_t merge_sequences_app_id(const plan_actor_t *sink);

// The generation that follows the table's. Fill in the first part; the rest starts zeroed.
typedef struct {
    const plan_actor_t *sink;
    const merge_site_t *site;
    const delta_table_t *table;
    arena_t *arena;

    int64_t generation;
    json_t *manifest;
    merge_result_t result;
} merge_sequences_t;

// Takes rows of the keyed form's `sequences`, one for each key, and writes the generation.
// `*in_time` is those that are not late, and lives in the arena.
MUST_USE bool merge_sequences_advance(merge_sequences_t *self, const merge_keyed_t *keyed,
                                      const column_t *rows, selection_t *in_time, err_t *err);

// Once a commit names the generation. Failures are ignored, since the next sweep makes up for them.
void merge_sequences_sweep(const merge_sequences_t *self);
void merge_sequences_free(merge_sequences_t *self);
