// column/zone.h: time zones, from the system's tzdata. A NULL zone is UTC everywhere.
#pragma once
#include "base/base.h"

typedef struct zone zone_t;

// Finds "UTC", "Europe/Berlin" or "+05:30". Zones are cached, live for ever and serve any thread.
MUST_USE bool zone_find(span_t name, const zone_t **zone);

// As it was found; "UTC" for every spelling of that.
const char *zone_name(const zone_t *self);

int64_t zone_to_local(const zone_t *self, int64_t utc_us);

// As Java does it: a time in a gap moves on by the gap, and one that repeats takes the earlier.
int64_t zone_to_utc(const zone_t *self, int64_t local_us);
