// plan/fill.h: fills in ${env:NAME}, ${env:NAME:-default} and ${file:PATH}.
#pragma once
#include "plan/origin.h"

// What is filled in is not searched again, and "$${" stands for "${". The result lives in the
// origin's arena.
MUST_USE const char *fill_text(origin_t *origin, const char *text, err_t *err);
