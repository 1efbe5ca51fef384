// format/json/compact.h: writes JSON text again as Spark does when it hands a part of it on.
#pragma once
#include "format/json/parser.h"

// Appends a value that was checked before, with no white space and with Spark's escapes. A number
// with a fraction or an exponent is written as the nearest double.
void json_compact(json_parser_t *parser, span_t json, buffer_t *out);
