// source/delta/rows.h: turns the files of a recipe into a stream's rows.
#pragma once
#include "base/document.h"
#include "runtime/traced.h"

// The type of `_metadata`.
const type_t *rows_metadata_type(arena_t *arena);
// A table's columns and then the three of the change feed.
const type_t *rows_with_change_columns(arena_t *arena, const type_t *schema);

typedef struct rows_maker rows_maker_t;

// Borrows `table`.
MUST_USE rows_maker_t *rows_maker_new(const char *table, const json_t *shape, err_t *err);
void rows_maker_destroy(rows_maker_t **self_p);

const type_t *rows_maker_schema(const rows_maker_t *self);
// Says which columns of that schema are read, or with NULL that all are; the others come as nulls.
// Call it once, before a file is opened.
MUST_USE bool rows_maker_choose(rows_maker_t *self, const bool *is_needed, err_t *err);

typedef struct rows_file rows_file_t;

// Any thread may open files, and read them. The file borrows the maker.
MUST_USE rows_file_t *rows_file_open(const rows_maker_t *maker, const json_t *file, err_t *err);
void rows_file_destroy(rows_file_t **self_p);

size_t rows_file_group_count(const rows_file_t *self);
// The rows borrow from `arena` and the file.
MUST_USE bool rows_file_read(const rows_file_t *self, size_t group, plan_hidden_t wanted,
                             arena_t *arena, traced_t *rows, err_t *err);
