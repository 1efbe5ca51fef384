// delta/property.h: the table properties that a user may set, and how their values are read.
#pragma once
#include "base/document.h"
#include "base/err.h"

#define DELTA_FEATURE_PREFIX "delta.feature."

// A new object with the names and values of `wished`, which may be NULL, spelled as every reader
// expects them. Fails with ERR_CONFIG.
MUST_USE json_t *delta_properties_check(const json_t *wished, err_t *err);

// Whether a checked property belongs in metaData. The others only raise the protocol.
bool delta_property_is_stored(const char *name);

// Whether it is set to anything but its way of saying no: false, none or classic.
bool delta_property_is_on(const json_t *properties, const char *name);

// Reads "interval 1 week" or "2 days 12 hours".
MUST_USE bool delta_interval_parse(const char *text, int64_t *interval_ms);
