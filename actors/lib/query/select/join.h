// query/select/join.h: joins. The right side is held in memory, and the left streams past it.
#pragma once
#include "query/select/relation.h"

typedef struct {
    ast_join_t kind;
    exprs_t left_keys, right_keys; // equal in each pair of rows; there may be none
    const expr_t *condition;       // what else a pair must meet, over both sides' columns; or NULL
} join_rule_t;

const relation_t *relation_join(const relation_t *left, const relation_t *right, join_rule_t rule);

// Works out the rule from `on`, or else from the names of USING. `later` is NULL or a condition
// that all rows are going to be filtered by, whose equalities serve as keys too.
MUST_USE const relation_t *join_bind(const relation_t *left, const relation_t *right,
                                     ast_join_t kind, const ast_t *on, ast_list_t using,
                                     const ast_t *later, err_t *err);
