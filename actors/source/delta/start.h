// source/delta/start.h: where a Delta source's first run starts.
#pragma once
#include "source/delta/recipe.h"

// Checks the options that say so. Fails with ERR_CONFIG.
MUST_USE bool start_check(const plan_t *plan, const plan_actor_t *source, err_t *err);

// The oldest version that those options can lead to, or INT64_MAX if they go by the newest.
int64_t start_oldest_version(const plan_actor_t *source);

// `latest` is the table's newest version.
MUST_USE bool start_find(const plan_t *plan, const plan_actor_t *source, int64_t latest,
                         place_t *place, err_t *err);
