// query/select/subquery.c: runs the subqueries inside expressions, which become constants.
#include "query/select/bind.h"

enum { IN_VALUES_MAX = 1000000 };

// The first rows of the relation, which stay in the session's arena.
static bool fetch(const relation_t *relation, int64_t count, bool needs_values, column_t *rows,
                  err_t *err)
{
    arena_t *arena = relation->session->arena;
    const bool *is_needed = needs_values ? NULL : relation_flags(relation, NULL);
    builder_t *held = relation_collect(relation_limit(relation, 0, count), is_needed, err);
    if (!held)
        return false;
    column_t view = builder_view(held, arena);
    *rows = rows_slice(arena, &view, 0, view.length);
    builder_destroy(&held);
    return true;
}

static const ast_t *truth(arena_t *arena, const ast_t *node, bool value)
{
    const expr_t *bound = expr_literal(arena, type_simple(TYPE_BOOLEAN), (scalar_t){value});
    return rewrite_as_bound(arena, node, bound);
}

// `row` may be COLUMN_NO_ROW.
static const ast_t *value_at(arena_t *arena, const ast_t *node, const column_t *column,
                             uint32_t row)
{
    column_t *value = ARENA_NEW(arena, column_t, 1);
    *value = column_take(arena, column, &row, 1);
    return rewrite_as_bound(arena, node, expr_constant(arena, value));
}

static const ast_t *run_scalar(const relation_t *relation, const ast_t *node, err_t *err)
{
    column_t rows;
    if (!fetch(relation, 2, true, &rows, err))
        return NULL;
    if (rows.length <= 1)
        return value_at(relation->session->arena, node, rows.children,
                        rows.length ? 0 : COLUMN_NO_ROW);
    err_write(err, ERR_REFUSED, "[SCALAR_SUBQUERY_TOO_MANY_ROWS] '%.*s' gives more than one row",
              AST_TEXT(node));
    return NULL;
}

static const ast_t *run_in(const tables_t *tables, const relation_t *relation, const ast_t *node,
                           err_t *err)
{
    arena_t *arena = relation->session->arena;
    const ast_t *tested = node->arguments.items[0];
    column_t rows;
    if (!rewrite_node(subquery_rewriter(tables), &tested, err) ||
        !fetch(relation_distinct(relation), IN_VALUES_MAX + 1, true, &rows, err))
        return NULL;
    if (rows.length > IN_VALUES_MAX) {
        err_write(err, ERR_REFUSED,
                  "the subquery in '%.*s' gives more than %d values; use a SEMI "
                  "or ANTI JOIN",
                  AST_TEXT(node), IN_VALUES_MAX);
        return NULL;
    }
    if (rows.length == 0)
        return truth(arena, node, false);
    ast_t *call = ARENA_NEW(arena, ast_t, 1), *literals = ARENA_NEW(arena, ast_t, rows.length);
    const ast_t **arguments = ARENA_NEW(arena, const ast_t *, rows.length + 1);
    *call = (ast_t){AST_CALL, node->text, "in", .arguments = {arguments, rows.length + 1}};
    *arguments++ = tested;
    const column_t *values = rows.children;
    for (uint32_t row = 0; row < rows.length; row++) {
        bool is_plain = !type_is_nested(values->type) && !column_is_null(values, row);
        if (is_plain)
            literals[row] = (ast_t){AST_LITERAL, node->text, .type = values->type,
                                    .value = column_get(values, row)};
        arguments[row] = is_plain ? &literals[row] : value_at(arena, node, values, row);
    }
    return call;
}

static bool replace_subquery(void *context, const ast_t *node, const ast_t **replacement,
                             err_t *err)
{
    const tables_t *tables = context;
    if (node->kind != AST_SUBQUERY || rewrite_find_bound(node))
        return true;
    const relation_t *relation = bind_query(tables, node->query, NULL, err);
    if (!relation)
        return strstr(err->text, "[UNRESOLVED_COLUMN") && !strstr(err->text, "write a JOIN") &&
               err_hint(err,
                        "a subquery cannot use the columns around it, so write a JOIN for that");
    column_t rows;
    if (strcmp(node->name, "exists") == 0) {
        if (fetch(relation, 1, false, &rows, err))
            *replacement = truth(tables->session->arena, node, rows.length > 0);
    } else if (relation->schema->field_count != 1) {
        err_write(err, ERR_CONFIG,
                  "[INVALID_SUBQUERY_EXPRESSION] the subquery in '%.*s' must have "
                  "one column",
                  AST_TEXT(node));
    } else {
        *replacement = node->arguments.count > 0 ? run_in(tables, relation, node, err)
                                                 : run_scalar(relation, node, err);
    }
    return *replacement != NULL;
}

rewriter_t subquery_rewriter(const tables_t *tables)
{
    return (rewriter_t){tables->session->arena, replace_subquery, (void *)tables};
}
