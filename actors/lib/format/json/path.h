// format/json/path.h: picks a part out of JSON text by a path such as $.a['b c'][0].d[*].
#pragma once
#include "format/json/parser.h"

typedef enum {
    JSON_STEP_END,
    JSON_STEP_KEY,
    JSON_STEP_KEY_IN_ANY_CASE, // a key in the name's own letter case wins
    JSON_STEP_INDEX,
    JSON_STEP_EACH,
} json_step_kind_t;

// A path is an array of these, up to JSON_STEP_END.
typedef struct {
    json_step_kind_t kind;
    span_t name;
    uint32_t index;
} json_step_t;

// Reads a path of get_json_object, which borrows from `text` and `steps`. NULL if it is none, or
// can match nothing.
const json_step_t *json_path_parse(span_t text, buffer_t *steps);

// Both take a value that was checked before, and append what the path leads to: a string's
// characters, or else JSON. If it leads nowhere they are false, and may have appended scraps.

// As get_json_object: [*] leaves out what is missing, and gives a single match without brackets.
bool json_path_get(json_parser_t *parser, const char *at, const json_step_t *path, buffer_t *out);

// As the `:` operator: [*] gives an array, with nulls for what is missing.
bool json_path_extract(json_parser_t *parser, const char *at, const json_step_t *path,
                       buffer_t *out);
