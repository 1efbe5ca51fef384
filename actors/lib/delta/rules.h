// delta/rules.h: fills in and checks rows as a table's metadata asks.
#pragma once
#include "column/column.h"
#include "column/zone.h"
#include "delta/file_set.h"
#include "delta/head.h"
#include "delta/table.h"

// Binds what delta_rule_text gave. The result lives in `arena`, borrows `schema`, and serves any
// number of threads. An expression that weir cannot evaluate is ERR_REFUSED.
MUST_USE const delta_rules_t *delta_rules_new(arena_t *arena, const type_t *schema,
                                              const json_t *text, const zone_t *zone, err_t *err);

// `rows` have been fitted to the table from rows of `given`. Fills the columns that `given` lacks
// and that have a default or are generated, and then fails with ERR_REFUSED on the first row for
// which a check is false or null. The result borrows from `arena`.
MUST_USE bool delta_rules_apply(const delta_rules_t *self, arena_t *arena, const type_t *given,
                                column_t *rows, err_t *err);

// Checks the rows that a version of a table holds, but for the files in `passed`, which it adds to.
// The rules may be bound to a schema with more fields at its end.
MUST_USE bool delta_rules_check_table(const delta_rules_t *self, const char *table, int64_t version,
                                      delta_file_set_t *passed, err_t *err);
