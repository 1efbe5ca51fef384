// query/select/join_bind.c: finds the keys of a join among its conditions.
#include "expr/coerce.h"
#include "query/select/join.h"
#include "query/select/rewrite.h"

enum { READS_LEFT = 1, READS_RIGHT = 2 };

typedef struct {
    const relation_t *left, *right;
    expr_scope_t pair_scope, right_scope;
    buffer_t left_keys, right_keys; // of const expr_t *
} finder_t;

// Zero if it does not bind.
static int sides_read(const finder_t *self, const ast_t *node)
{
    err_t ignored;
    const expr_t *expr = expr_bind(&self->pair_scope, node, &ignored);
    if (!expr)
        return 0;
    uint32_t count = self->pair_scope.schema->field_count;
    bool *is_read = ARENA_NEW(self->pair_scope.arena, bool, count);
    expr_mark_columns(expr, is_read);
    int sides = 0;
    for (uint32_t i = 0; i < count; i++)
        sides |= !is_read[i] ? 0 : i < self->left->schema->field_count ? READS_LEFT : READS_RIGHT;
    return sides;
}

static bool add_key(finder_t *self, const ast_t *left_node, const ast_t *right_node, err_t *err)
{
    expr_scope_t scope = relation_scope(self->left);
    const expr_t *sides[2];
    if (!(sides[0] = expr_bind(&scope, left_node, err)) ||
        !(sides[1] = expr_bind(&self->right_scope, right_node, err)) ||
        !expr_call(&scope, "=", sides, 2, err))
        return false;
    const type_t *type = coerce_common(scope.arena, expr_type(sides[0]), expr_type(sides[1]));
    if (!type)
        return err_set(err, ERR_CONFIG, "[DATATYPE_MISMATCH] the sides of '%.*s' differ in type",
                       AST_TEXT(left_node));
    if (!(sides[0] = expr_cast(&scope, sides[0], type, err)) ||
        !(sides[1] = expr_cast(&scope, sides[1], type, err)))
        return false;
    *BUFFER_PUSH(&self->left_keys, const expr_t *) = sides[0];
    *BUFFER_PUSH(&self->right_keys, const expr_t *) = sides[1];
    return true;
}

static bool try_as_key(finder_t *self, const ast_t *node)
{
    if (!ast_is_call(node, "=") || node->arguments.count != 2)
        return false;
    const ast_t **sides = node->arguments.items;
    int first = sides_read(self, sides[0]), second = sides_read(self, sides[1]);
    err_t ignored; // it shows when the node is bound as an ordinary condition
    return first * second == READS_LEFT * READS_RIGHT &&
           add_key(self, sides[first != READS_LEFT], sides[first == READS_LEFT], &ignored);
}

// Gives what is left of the condition without its keys, or NULL.
static const ast_t *take_keys(finder_t *self, const ast_t *node)
{
    if (!node || try_as_key(self, node))
        return NULL;
    if (!ast_is_call(node, "and") || node->arguments.count != 2)
        return node;
    const ast_t *first = take_keys(self, node->arguments.items[0]);
    const ast_t *second = take_keys(self, node->arguments.items[1]);
    if (!first || !second)
        return first ? first : second;
    return ast_with_arguments(self->pair_scope.arena, *node, (const ast_t *[]){first, second}, 2);
}

static exprs_t keep_keys(arena_t *arena, buffer_t *keys)
{
    exprs_t kept = exprs_make(arena, arena_copy(arena, buffer_text(keys), keys->size),
                              (uint32_t)BUFFER_COUNT(keys, const expr_t *), NULL);
    buffer_free(keys);
    return kept;
}

// Each column of USING comes once, before all others.
static const relation_t *merge_columns(const relation_t *joined, const finder_t *finder,
                                       ast_join_t kind, ast_list_t using, err_t *err)
{
    arena_t *arena = joined->session->arena;
    uint32_t total = joined->schema->field_count, count = 0;
    const expr_t **all = relation_columns(joined),
                 **items = ARENA_NEW(arena, const expr_t *, total + using.count);
    field_t *names = ARENA_NEW(arena, field_t, total + using.count);
    const char **qualifiers = ARENA_NEW(arena, const char *, total + using.count);
    bool *is_merged = ARENA_NEW(arena, bool, finder->pair_scope.schema->field_count);
    for (; count < using.count; count++) {
        int left = type_find_field(finder->left->schema, using.items[count]->name);
        int right = type_find_field(finder->right->schema, using.items[count]->name);
        if (left < 0 || right < 0) {
            err_write(err, ERR_CONFIG, "[UNRESOLVED_USING_COLUMN_FOR_JOIN] `%s` is not a column",
                      using.items[count]->name);
            return NULL;
        }
        right += (int)finder->left->schema->field_count;
        int kept = kind == AST_JOIN_RIGHT ? right : left;
        is_merged[left] = is_merged[right] = true;
        names[count] = joined->schema->fields[kept];
        items[count] = all[kept];
        if (kind != AST_JOIN_FULL)
            qualifiers[count] = finder->pair_scope.qualifiers[kept];
        else if (!(items[count] = expr_call(&finder->pair_scope, "coalesce",
                                            (const expr_t *[]){all[left], all[right]}, 2, err)))
            return NULL;
    }
    for (uint32_t i = 0; i < total; i++) {
        if (is_merged[i])
            continue;
        names[count] = joined->schema->fields[i];
        qualifiers[count] = finder->pair_scope.qualifiers[i];
        items[count++] = all[i];
    }
    return relation_compute(joined, exprs_make(arena, items, count, &(type_t){.fields = names}),
                            qualifiers);
}

const relation_t *join_bind(const relation_t *left, const relation_t *right, ast_join_t kind,
                            const ast_t *on, ast_list_t using, const ast_t *later, err_t *err)
{
    relation_t pairs = *left;
    relation_add_columns(&pairs, right->schema, right->qualifiers);
    finder_t finder = {left, right, relation_scope(&pairs), .right_scope = relation_scope(right)};
    bool ok = true;
    for (uint32_t i = 0; ok && i < using.count; i++)
        ok = add_key(&finder, using.items[i], using.items[i], err);
    const ast_t *rest = take_keys(&finder, on);
    take_keys(&finder, later);
    arena_t *arena = left->session->arena;
    join_rule_t rule = {kind, keep_keys(arena, &finder.left_keys),
                        keep_keys(arena, &finder.right_keys), NULL};
    if (!ok || (rest && !(rule.condition = expr_bind_condition(&finder.pair_scope, rest, err))))
        return NULL;
    const relation_t *joined = relation_join(left, right, rule);
    return using.count > 0 ? merge_columns(joined, &finder, kind, using, err) : joined;
}
