// column/type_json.h: types as Spark and the Delta log spell them in JSON.
#pragma once
#include "base/document.h"
#include "base/err.h"
#include "column/type.h"

// Fields of type `void`, which hold nothing, are left out. Fails with ERR_DATA if the JSON spells
// no type, and with ERR_REFUSED if it spells one that weir lacks.
MUST_USE const type_t *type_json_parse(arena_t *arena, const json_t *json, err_t *err);

// The name of a kind that has no parameters.
const char *type_json_name(type_kind_t kind);

// Whether `json` is an object whose `type` is `kind`.
bool type_json_is(const json_t *json, const char *kind);
