// query/display.h: prints rows for people and for other programs.
//
// A table and JSON never hold a control character of the data's. Nested values are always JSON.
#pragma once
#include "column/column.h"
#include "column/zone.h"

typedef enum {
    DISPLAY_TABLE, // a whole table, with its header, for each call
    DISPLAY_JSON,  // an object a line, as to_json writes it, but with nulls and microseconds
    DISPLAY_CSV,   // RFC 4180, in which null is nothing and the empty string is ""
} display_format_t;

typedef struct {
    display_format_t format;
    const zone_t *zone;
    uint32_t cell_width_max; // a table cuts longer values short; 0 for never
    bool is_for_terminal;    // CSV too spells out control characters, and so is no longer exact
} display_t;

// "table", "json" or "csv". NULL is a table.
display_format_t display_format(const char *name);

// Appends what comes once before all rows, which only CSV has.
void display_start(const display_t *self, const type_t *schema, buffer_t *out);

// Appends whole lines for the first `count` of a set of rows.
void display_rows(const display_t *self, const column_t *rows, uint32_t count, buffer_t *out);
