// source/file/sample.h: reads a folder's first rows, for a preview.
#pragma once
#include "runtime/actor.h"

MUST_USE bool sample_files(const plan_t *plan, const plan_actor_t *spec, sample_fn *on_rows,
                           void *context, err_t *err);
