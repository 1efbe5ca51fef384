// delta/uri.h: the escapes in the paths that a log holds.
#pragma once
#include "base/buffer.h"

// Appends the path with each %XX decoded once. A stray '%' stands for itself.
void delta_uri_decode(span_t path, buffer_t *out);
