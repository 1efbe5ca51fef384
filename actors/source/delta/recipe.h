// source/delta/recipe.h: what a Delta source keeps in its checkpoint.
//
//   state   {place, shape}, and under availableNow {runId, goal}
//   recipe  {start, end, shape, files}; source/delta/listing.h describes a file
//   place   {version, index, inSnapshot}: the next file to read
//   shape   {protocol, metaData, schema, changeFeed, timeZone}: how files become rows
//
// A recipe names its files, so a replay needs nothing of the log. A shape is stored once, and the
// stored forms of the others hold its key; only an adopted state holds the shape itself.
#pragma once
#include "delta/head.h"
#include "plan/plan.h"
#include "runtime/checkpoint.h"

#define STATE_KEY "delta"

typedef struct {
    int64_t version, index;
    bool in_snapshot;
} place_t;

json_t *place_print(place_t self);
place_t place_parse(const json_t *json);
// Spark's form, which names the last file that was read.
json_t *place_offset(place_t self, const char *table_id);

// The rows have every column of the source's plan and of this version of the table.
MUST_USE json_t *shape_of(const plan_t *plan, const plan_actor_t *source, const delta_head_t *head,
                          err_t *err);
// Makes a head of the `protocol` and `metaData` in a shape. Free it even if this fails.
MUST_USE bool shape_head(const json_t *shape, delta_head_t *head, err_t *err);
const char *shape_table_id(const json_t *shape);

// `*state` is NULL if the source has not started. The caller owns it.
MUST_USE bool state_load(checkpoint_t *checkpoint, json_t **state, err_t *err);
void state_store(const json_t *state, changes_t *changes);

// Its shape must be stored too, as that of a state.
void recipe_pack(const json_t *recipe, buffer_t *out);
MUST_USE json_t *recipe_unpack(checkpoint_t *checkpoint, span_t packed, err_t *err);
