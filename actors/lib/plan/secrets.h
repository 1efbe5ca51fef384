// plan/secrets.h: fetches the values of ${secret:SCOPE/KEY}.
#pragma once
#include "plan/node.h"

// Parses the pipeline file. Where secrets come from is in the file too, so one that uses any is
// parsed a second time, once that is known.
MUST_USE const node_t *secrets_parse_file(origin_t *origin, span_t text, err_t *err);

// Appends the value that SCOPE/KEY names; in the first pass, a stand-in.
MUST_USE bool secrets_append(origin_t *origin, const char *name, buffer_t *out, err_t *err);
