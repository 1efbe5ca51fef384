// query/select/bind.h: makes relations of the trees of queries.
#pragma once
#include "query/select/relation.h"
#include "query/select/rewrite.h"

// What the names of tables mean at one place: the innermost name of a WITH first.
typedef struct tables tables_t;
struct tables {
    const session_t *session;
    const char *name; // NULL in the outermost
    const relation_t *relation;
    const tables_t *outer;
};

// `later` is NULL, or a condition that the rows are going to be filtered by.
MUST_USE const relation_t *bind_query(const tables_t *tables, const ast_query_t *query,
                                      const ast_t *later, err_t *err);
MUST_USE const relation_t *bind_select(const tables_t *tables, const ast_query_t *select,
                                       err_t *err);

// The value of an expression that reads no column and gives a whole number. `role` is for errors.
MUST_USE bool bind_integer(const tables_t *tables, const ast_t *node, const char *role,
                           int64_t *value, err_t *err);

// Runs the subqueries in expressions, and puts their results in their place.
rewriter_t subquery_rewriter(const tables_t *tables);
