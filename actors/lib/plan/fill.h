// plan/fill.h: fills in ${env:NAME}, ${env:NAME:-default} and ${file:PATH}.
#pragma once
#include "plan/origin.h"

// What is filled in is not searched again, and "$${" stands for "${". The result lives in the
// origin's arena.
MUST_USE const char *fill_text(origin_t *origin, const char *text, err_t *err);

// Appends a file's text, less a byte order mark and the line ends that close it.
MUST_USE bool fill_append_file(origin_t *origin, const char *path, buffer_t *out, err_t *err);
