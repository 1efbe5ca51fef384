// expr/ast_merge.h: a MERGE statement as it was written.
#pragma once
#include "expr/ast.h"

typedef enum {
    AST_WHEN_MATCHED,
    AST_WHEN_NOT_MATCHED, // by the target
    AST_WHEN_NOT_MATCHED_BY_SOURCE,
    AST_WHEN_KINDS
} ast_when_kind_t;

typedef enum { AST_DELETE, AST_UPDATE, AST_INSERT } ast_action_t;

typedef struct ast_when ast_when_t;
struct ast_when {
    ast_when_kind_t kind;
    const ast_t *condition; // or NULL
    ast_action_t action;
    bool is_star;
    ast_list_t columns, values; // as many of each; a column is an AST_NAME or an AST_FIELD
    const ast_when_t *next;
};

typedef struct {
    const char *target, *source; // the aliases, or else the names
    const ast_t *on;
    const ast_when_t *clauses;
} ast_merge_t;

// As ast_parse_expression. The statement must be INTO `target`, USING `batch`.
MUST_USE const ast_merge_t *ast_parse_merge(arena_t *arena, const char *text, err_t *err);
