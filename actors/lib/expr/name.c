// expr/name.c: names the column of an expression that has no alias, in the way of Spark.
#include "column/ddl.h"
#include "column/text.h"
#include "expr/expr.h"

// A shared subtree is printed at each use, so a name could grow much faster than its SQL.
enum { NAME_BYTES_MAX = 4096 };

// How the calls that stand for special syntax are written; a digit stands for that argument.
static const struct {
    const char *name;
    const char *form;
} forms[] = {
    {"and", "(0 AND 1)"},    {"or", "(0 OR 1)"},        {"not", "(NOT 0)"},
    {"div", "(0 div 1)"},    {"isnull", "(0 IS NULL)"}, {"isnotnull", "(0 IS NOT NULL)"},
    {"negative", "(- 0)"},   {"positive", "(+ 0)"},     {"~", "~0"},
    {"if", "(IF(0, 1, 2))"}, {"like", "0 LIKE 1"},
};

static void print(const ast_t *node, buffer_t *out);

static void print_form(const char *form, const ast_t *node, buffer_t *out)
{
    for (; *form; form++) {
        uint32_t index = (uint32_t)(*form - '0');
        if (index > 9)
            buffer_append_byte(out, *form);
        else if (index < node->arguments.count)
            print(node->arguments.items[index], out);
    }
}

static void print_list(const ast_t *node, uint32_t first, buffer_t *out)
{
    buffer_append_byte(out, '(');
    for (uint32_t i = first; i < node->arguments.count; i++) {
        buffer_append_text(out, i > first ? ", " : node->is_distinct ? "DISTINCT " : "");
        print(node->arguments.items[i], out);
    }
    buffer_append_byte(out, ')');
}

static void print_case(const ast_t *node, buffer_t *out)
{
    buffer_append_text(out, "CASE");
    for (uint32_t i = 0, count = node->arguments.count; i < count; i++) {
        buffer_append_text(out, i % 2 ? " THEN " : i + 1 < count ? " WHEN " : " ELSE ");
        print(node->arguments.items[i], out);
    }
    buffer_append_text(out, " END");
}

static void print_call(const ast_t *node, buffer_t *out)
{
    const char *name = node->name;
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        if (strcmp(name, forms[i].name) == 0) {
            print_form(forms[i].form, node, out);
            return;
        }
    }
    if (strchr("+-*/%&|^=<>", *name)) {
        print_form("(0 ", node, out);
        buffer_append_text(out, name);
        print_form(" 1)", node, out);
    } else if (strcmp(name, "when") == 0) {
        print_case(node, out);
    } else if (strcmp(name, "in") == 0) {
        print_form("(0 IN ", node, out);
        print_list(node, 1, out);
        buffer_append_byte(out, ')');
    } else if (strcmp(name, "count") == 0 && node->arguments.count == 1 &&
               node->arguments.items[0]->kind == AST_STAR) {
        buffer_append_text(out, "count(1)");
    } else {
        buffer_append_text(out, name);
        print_list(node, 0, out);
    }
}

static void print(const ast_t *node, buffer_t *out)
{
    if (out->size > NAME_BYTES_MAX)
        return;
    if (node->kind == AST_LITERAL && node->type->kind == TYPE_VOID) {
        buffer_append_text(out, "NULL");
    } else if (node->kind == AST_LITERAL && node->type->kind != TYPE_BINARY) {
        text_print(node->type, node->value, NULL, out);
    } else if (node->kind == AST_NAME) {
        buffer_append_text(out, node->name);
    } else if (node->kind == AST_FIELD) {
        print_form("0.", node, out);
        buffer_append_text(out, node->name);
    } else if (node->kind == AST_INDEX) {
        print_form("0[1]", node, out);
    } else if (node->kind == AST_CAST) {
        print_form(strcmp(node->name, "cast") == 0 ? "CAST(0 AS " : "TRY_CAST(0 AS ", node, out);
        ddl_print_type(node->type, out);
        buffer_append_byte(out, ')');
    } else if (node->kind == AST_CALL) {
        print_call(node, out);
    } else {
        buffer_append(out, node->text.data, node->text.size);
    }
}

const char *expr_default_name(arena_t *arena, const ast_t *node)
{
    const ast_t *inner = node;
    while (inner->kind == AST_CAST)
        inner = inner->arguments.items[0];
    if (inner->kind == AST_NAME || inner->kind == AST_FIELD || inner->kind == AST_ALIAS)
        return arena_strdup(arena, inner->name);
    // A JSON path is named after its last key.
    bool is_path = inner->kind == AST_CALL && strcmp(inner->name, ":") == 0;
    for (uint32_t i = inner->arguments.count; is_path && i > 1; i--) {
        const ast_t *step = inner->arguments.items[i - 1];
        if (step->type->kind == TYPE_STRING && step->value.bytes.size > 1)
            return arena_copy(arena, step->value.bytes.data + 1, step->value.bytes.size - 1);
    }
    buffer_t text = {0};
    print(node, &text);
    const char *name = arena_copy(arena, text.data, text.size);
    buffer_free(&text);
    return name;
}
