// query/merge/rule.h: a MERGE statement, bound to the columns of a batch and of a table.
//
// Every expression is evaluated on pairs: the columns of the batch, and then those of the table.
#pragma once
#include "base/document.h"
#include "expr/ast_merge.h"
#include "expr/expr.h"

#define MERGE_CHANGE_TYPE "_change_type"

// An equality in the ON condition. Both sides have one type.
typedef struct {
    const expr_t *source, *target;
    int column;       // of the table, if `target` has just its values; otherwise -1
    bool nulls_match; // for <=>
} merge_key_t;

typedef struct {
    const expr_t *condition;     // or NULL
    const expr_t *const *values; // for each column of the table; NULL for DELETE
} merge_clause_t;

typedef struct {
    const type_t *source, *target, *pair;
    const type_t *feed; // `target`, and then MERGE_CHANGE_TYPE
    const type_t *key_schema;
    const merge_key_t *keys;
    const expr_t *residual; // the rest of the ON condition, or NULL
    merge_clause_t *clauses[AST_WHEN_KINDS];
    uint32_t clause_counts[AST_WHEN_KINDS];
    bool *is_probed; // for each column of the table: whether it decides what becomes of a row
} merge_rule_t;

// `*` stands for the columns that both sides have. The result lives in `arena`, and borrows the
// rest. Fails with ERR_CONFIG.
// `rule_text`, which may be NULL, has the table's defaults and generated columns.
MUST_USE const merge_rule_t *merge_rule_bind(arena_t *arena, const ast_merge_t *statement,
                                             const type_t *source, const type_t *target,
                                             const json_t *rule_text, const zone_t *zone,
                                             err_t *err);

static inline bool merge_rule_only_inserts(const merge_rule_t *self)
{
    return self->clause_counts[AST_WHEN_MATCHED] == 0 &&
           self->clause_counts[AST_WHEN_NOT_MATCHED_BY_SOURCE] == 0;
}
