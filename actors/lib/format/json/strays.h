// format/json/strays.h: turns the values that no column took into rescued data.
#pragma once
#include "format/json/parser.h"
#include "format/rescue.h"

// Moves the parser's strays, of which there is at least one, into `rescue`. They lie in `record`,
// a valid object, and keep their paths in it. An array's elements are named by position, from 0.
void json_strays_rescue(json_parser_t *parser, span_t record, rescue_t *rescue);
