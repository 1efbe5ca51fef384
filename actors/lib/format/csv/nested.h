// format/csv/nested.h: reads the JSON text that a cell holds for a struct, an array or a map.
#pragma once
#include "format/rescue.h"

typedef struct csv_nested csv_nested_t;

// Borrows `settings`. NULL and ERR_CONFIG if JSON cannot hold one of its nested columns.
MUST_USE csv_nested_t *csv_nested_new(const settings_t *settings, err_t *err);
void csv_nested_destroy(csv_nested_t **self_p);

// Gives `row` its value in a nested field of `rows`. Parts that do not fit go to `rescue`, unless
// that is NULL. `text` is UTF-8. False, with nothing appended, if it is not one JSON value.
bool csv_nested_read(csv_nested_t *self, span_t text, builder_t *rows, uint32_t field, uint32_t row,
                     rescue_t *rescue);
