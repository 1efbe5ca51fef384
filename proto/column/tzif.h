// column/tzif.h: the offsets from UTC that one of tzdata's files (RFC 8536) records.
#pragma once
#include "base/base.h"

typedef struct tzif tzif_t;

// NULL if the file cannot be read, or is no TZif of version 2 or later. The result lives for ever.
const tzif_t *tzif_load(const char *path);

// Seconds east of Greenwich at an instant.
int32_t tzif_offset(const tzif_t *self, int64_t utc_seconds);
