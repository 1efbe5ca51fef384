// base/suggest.h: finds the name that a mistyped word most likely meant.
//
//     suggest_t nearest = {.word = typed};
//     for (...)
//         suggest_offer(&nearest, name);
//     if (nearest.best)
//         err_hint(err, "did you mean '%s'?", nearest.best);
#pragma once
#include "base/base.h"

typedef struct {
    const char *word;
    const char *best; // borrowed; NULL while no name is near enough
    size_t distance;
} suggest_t;

// Keeps `name` if it is nearer than those before it. Letter case does not count.
void suggest_offer(suggest_t *self, const char *name);
