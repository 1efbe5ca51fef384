// delta/property.h: the table properties that a user may set, and how their values are read.
#pragma once
#include "base/document.h"
#include "base/err.h"

#define DELTA_FEATURE_PREFIX "delta.feature."
#define DELTA_DAY_MS INT64_C(86400000)

// How long a data file outlives its removal, and the default for that.
#define DELTA_FILE_RETENTION "delta.deletedFileRetentionDuration"
#define DELTA_FILE_RETENTION_MS (7 * DELTA_DAY_MS)

// A new object with the names and values of `wished`, which may be NULL, spelled as every reader
// expects them. Fails with ERR_CONFIG.
MUST_USE json_t *delta_properties_check(const json_t *wished, err_t *err);

// Whether a checked property belongs in metaData. The others only raise the protocol.
bool delta_property_is_stored(const char *name);

// Whether it is set to anything but its way of saying no: false, none or classic.
bool delta_property_is_on(const json_t *properties, const char *name);

// Reads "interval 1 week" or "2 days 12 hours".
MUST_USE bool delta_interval_parse(const char *text, int64_t *interval_ms);

// A retention that cannot be read is INT64_MAX, so that everything is kept.
int64_t delta_property_interval_ms(const json_t *properties, const char *name, int64_t default_ms);
