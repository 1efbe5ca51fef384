// source/delta/operations.h: what commands ask of a Delta source; see runtime/operations.h.
#pragma once
#include "runtime/actor.h"

bool delta_source_survey(const plan_actor_t *source, uint64_t from_batch, survey_depth_t depth,
                         survey_t *survey, err_t *err);
bool delta_source_oldest_version(const plan_actor_t *source, int64_t *version, err_t *err);
bool delta_source_sample(const plan_t *plan, const plan_actor_t *source, sample_fn *on_rows,
                         void *context, err_t *err);
