// delta/feature.h: the table features that weir honours, and those that it refuses by name.
//
// The checks fail with ERR_REFUSED.
#pragma once
#include "base/document.h"
#include "base/err.h"
#include "column/type.h"

// Whether the log can be read.
MUST_USE bool delta_features_check_read(const json_t *protocol, err_t *err);

// Whether weir knows every feature listed, and so all that a checkpoint must keep.
MUST_USE bool delta_features_check_known(const json_t *protocol, err_t *err);

// Whether no property or column of the schema, which may be NULL, puts a refused feature to use.
MUST_USE bool delta_features_check_use(const json_t *properties, const json_t *schema, err_t *err);

// Whether the protocol lists the feature, or implies it by its versions.
bool delta_protocol_supports(const json_t *protocol, const char *name);

// Whether "delta.feature.NAME" may be asked for.
MUST_USE bool delta_feature_check_wish(const char *name, err_t *err);

// A new protocol: `protocol`, or the default if that is NULL, raised no further than the schema and
// the checked properties need.
json_t *delta_protocol_raise(const json_t *protocol, const type_t *schema,
                             const json_t *properties);
