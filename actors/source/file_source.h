// source/file_source.h: the source that reads files as they land in a folder.
#pragma once
#include "plan/plan.h"

extern const plan_kind_t *const file_source_plan;
