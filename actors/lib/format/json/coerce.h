// format/json/coerce.h: the other forms that a type takes, as in Spark. Only from_json may
// lose something by them.
#pragma once
#include "format/json/parser.h"

// Converts `json`, a valid value that is not null. Bytes borrow from it, or from the parser until
// its next call. False if the type cannot hold the value.
MUST_USE bool json_coerce(json_parser_t *parser, const type_t *type, span_t json, scalar_t *value);
