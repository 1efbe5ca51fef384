// source/file/recipe.h: what a batch of files was made of, and the reading that makes it again.
//
//   [ settings, [ [first in its job, path, size, start, fingerprint, end, took tail, digest, rows],
//   … ] ]
#pragma once
#include "source/file/decoding.h"

// Gathers the pieces of a new batch. A zeroed one is empty.
typedef struct {
    buffer_t pieces;
    size_t count;
} recipe_t;

void recipe_add(recipe_t *self, const piece_t *piece, bool is_first_in_job);
void recipe_print(const recipe_t *self, const json_t *settings, buffer_t *out);

// Uses `current` if the recipe has its settings. The reading fails, naming the file, if any input
// has changed or gone.
MUST_USE reading_t *recipe_replay(const actor_t *actor, decoding_t *current, span_t recipe,
                                  err_t *err);
