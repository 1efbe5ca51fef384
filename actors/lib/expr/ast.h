// expr/ast.h: SQL expressions as they were written, before names and types are known.
//
// Operators and special spellings are calls of the function that Spark has for them. A NOT inside
// one of them (NOT IN, NOT LIKE, IS NOT TRUE…) is not() around the call.
//
//   a + b, - * / % & | ^, a DIV b      +(a, b) and so on, div(a, b)
//   a << b, >>, >>>                    shiftleft(a, b), shiftright, shiftrightunsigned
//   -a, +a, ~a, NOT a, !a              negative(a), positive(a), ~(a), not(a); -1 is a literal
//   a = b, ==, <, <=, >, >=, <=>       =(a, b), =, <, <=, >, >=, <=>
//   a != b, a <> b, a !< b, a !> b     not(=(a, b)), the same, >=(a, b), <=(a, b)
//   a AND b, a OR b                    and(a, b), or(a, b); a long chain is a balanced tree
//   a || b || c                        concat(a, b, c)
//   CASE WHEN c THEN v … ELSE e END    when(c, v, …, e), without e if there is no ELSE
//   CASE x WHEN a THEN v … END         when(=(x, a), v, …)
//   x IN (a, b…), x IN (SELECT …)      in(x, a, b…), AST_SUBQUERY named "in"
//   x BETWEEN a AND b                  between(x, a, b)
//   x IS NULL, x IS UNKNOWN            isnull(x); with NOT, isnotnull(x)
//   x IS TRUE, x IS FALSE              <=>(x, true), <=>(x, false)
//   a IS DISTINCT FROM b               not(<=>(a, b)); with NOT, <=>(a, b)
//   x LIKE p [ESCAPE e], ILIKE         like(x, p[, e]), ilike(x, p[, e])
//   x RLIKE p, x REGEXP p              rlike(x, p)
//   x LIKE ANY (p, q), SOME, ALL       or(like(x, p), like(x, q)), the same, and(…); here a NOT
//                                      goes around each like()
//   TRIM([BOTH] [c] FROM s)            trim([c, ]s); LEADING is ltrim, and TRAILING rtrim
//   SUBSTRING(s FROM a [FOR b])        substring(s, a[, b])
//   POSITION(a IN s)                   position(a, s)
//   OVERLAY(s PLACING r FROM a FOR b)  overlay(s, r, a[, b])
//   EXTRACT(year FROM x)               extract('year', x)
//   timestampadd(day, n, x)            timestampadd('DAY', n, x), also dateadd and date_add of
//   three timestampdiff(day, a, b)           timestampdiff('DAY', a, b), also datediff and
//   date_diff of
//                                      three, and timediff
//   x::int                             AST_CAST
//   a:b['c'][0][*]                     :(a, '.b', '[c', 0, '*')
//   (a, b), struct(x AS a)             struct(a, b), struct(AST_ALIAS)
//   count(*)                           count(AST_STAR)
//   first(x IGNORE NULLS), first(x) IGNORE NULLS    first(x, true)
//   f(x) OVER (…)                      over(f(x)), with `window`
//   x DESC NULLS FIRST, in ORDER BY    desc_nulls_first(x), and so on for the other three
//   x -> body, (x, y) -> body          AST_LAMBDA
//   current_date, current_timestamp    AST_NAME: a column if there is one, or else the call
//   DATE '…', TIMESTAMP[_NTZ|_LTZ] '…' AST_TYPED
//   X'…', INTERVAL …                   AST_LITERAL
#pragma once
#include "base/err.h"
#include "column/scalar.h"

enum {
    AST_DEPTH_MAX = 500,
    AST_NODES_MAX = 1000000, // in one expression, with the operand of a CASE counted for each WHEN
    AST_TEXT_BYTES_MAX = 4 << 20,
};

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
    AST_ALIAS,    // arguments[0] AS name; for `AS (a, b)`, those AST_NAMEs follow as arguments
    AST_SUBQUERY, // query; name is "scalar", "exists", or "in" with the tested value as argument
} ast_kind_t;

typedef struct ast ast_t;
typedef struct ast_query ast_query_t;
typedef struct ast_window ast_window_t;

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
    ast_list_t except;   // the AST_NAMEs of `* EXCEPT (a, b)`
    const ast_query_t *query;
    const ast_window_t *window;
    uint32_t depth, node_count; // of the tree below, for the parser's limits
};

// The trees live in `arena`. Both fail with an ERR_CONFIG that starts with Spark's error class,
// mostly [PARSE_SYNTAX_ERROR].
MUST_USE const ast_t *ast_parse_expression(arena_t *arena, const char *text, err_t *err);
// Expressions with commas between them, each with an optional alias: what follows SELECT.
MUST_USE bool ast_parse_list(arena_t *arena, const char *text, ast_list_t *list, err_t *err);
