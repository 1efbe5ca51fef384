// format/csv/rows.h: appends records to a builder as rows, keeping what does not fit.
#pragma once
#include "column/utf8.h"
#include "format/csv/convert.h"
#include "format/csv/nested.h"

typedef struct {
    const csv_layout_t *layout;
    csv_converter_t converter;
    csv_nested_t *nested;
    rescue_t rescue;
    utf8_check_t *is_utf8;
    buffer_t text;

    // The caller sets these for each block.
    format_block_t *block;
    builder_t *builder;
} csv_rows_t;

// Borrows `settings` and `layout`, which may change between blocks. Fails with ERR_CONFIG.
MUST_USE bool csv_rows_init(csv_rows_t *self, const settings_t *settings,
                            const csv_layout_t *layout, err_t *err);
void csv_rows_free(csv_rows_t *self);

// Each fails only under FAILFAST, and then sets the block's `used` to the record at fault.

// For records with a cell for each of the file's columns, or more.
MUST_USE bool csv_rows_append(csv_rows_t *self, const csv_run_t *run, err_t *err);
// For a run of one record with fewer. It is corrupt, as if cut off, but keeps the values it has.
MUST_USE bool csv_rows_append_short(csv_rows_t *self, const csv_run_t *run, err_t *err);
MUST_USE bool csv_rows_append_corrupt(csv_rows_t *self, span_t record, const char *cause,
                                      err_t *err);
