// expr/ast.h: SQL expressions as they were written, before names and types are known.
//
// Operators and special spellings are calls of the function that Spark has for them: `a + b` is
// +(a, b), `x NOT LIKE y` is not(like(x, y)), and `TRIM(LEADING a FROM b)` is ltrim(a, b).
#pragma once
#include "base/err.h"
#include "column/scalar.h"

enum { AST_DEPTH_MAX = 500 };

typedef enum {
    AST_LITERAL,  // type, value; NULL has the type VOID
    AST_NAME,     // name
    AST_STAR,     // `*`, or with one argument `a.*`
    AST_FIELD,    // arguments[0].name, where that argument may also name a table
    AST_INDEX,    // arguments[0][arguments[1]]
    AST_CALL,     // name(arguments), with the name in lower case
    AST_CAST,     // arguments[0] to type; name is "cast" or "try_cast"
    AST_TYPED,    // type and value.bytes, as in TIMESTAMP '…', which the time zone may yet shape
    AST_LAMBDA,   // the last argument is the body, and the others are AST_NAMEs
    AST_ALIAS,    // arguments[0] AS name
    AST_SUBQUERY, // query
} ast_kind_t;

typedef struct ast ast_t;
typedef struct ast_query ast_query_t;

typedef struct {
    const ast_t **items;
    uint32_t count;
} ast_list_t;

struct ast {
    ast_kind_t kind;
    span_t text; // as written, for messages
    const char *name;
    ast_list_t arguments;
    const type_t *type;
    scalar_t value;
    bool is_distinct;    // count(DISTINCT x)
    const ast_t *filter; // count(x) FILTER (WHERE …)
    const ast_query_t *query;
};

// The trees live in `arena`. Both fail with an ERR_CONFIG that starts with [PARSE_SYNTAX_ERROR].
MUST_USE const ast_t *ast_parse_expression(arena_t *arena, const char *text, err_t *err);
// Expressions with commas between them, each with an optional alias: what follows SELECT.
MUST_USE bool ast_parse_list(arena_t *arena, const char *text, ast_list_t *list, err_t *err);
