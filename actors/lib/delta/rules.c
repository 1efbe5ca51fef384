// delta/rules.c: binds a table's rules, and evaluates them on rows.
#include "delta/rules.h"
#include "base/clock.h"
#include "column/conform.h"
#include "delta/file_reader.h"
#include "delta/walk.h"
#include "expr/cast.h"
#include "expr/expr.h"

enum { SHOWN_BYTES_MAX = 120 }; // of each value in a message

typedef struct {
    const char *title, *sql;
    const expr_t *condition; // or NULL
    const expr_t *value;     // for `column` if the rows lack it, or NULL
    uint32_t column;
} rule_t;

struct delta_rules {
    const type_t *schema;
    const zone_t *zone;
    rule_t *rules; // in the order in which they apply
    size_t count;
};

typedef enum { RULE_DEFAULT, RULE_GENERATED, RULE_CHECK, RULE_KINDS } rule_kind_t;

static const char *const groups[RULE_KINDS] = {"defaults", "generated", "checks"};

static bool bind_rule(rule_t *rule, const expr_scope_t *scope, rule_kind_t kind, const char *key,
                      err_t *err)
{
    const ast_t *node = ast_parse_expression(scope->arena, rule->sql, err);
    if (!node)
        return false;
    if (kind == RULE_CHECK)
        return (rule->condition = expr_bind_condition(scope, node, err)) != NULL;
    int column = type_find_field(scope->schema, key);
    if (column < 0)
        return err_set(err, ERR_REFUSED, "the column can hold no value");
    rule->column = (uint32_t)column;
    const type_t *type = scope->schema->fields[column].type;
    const expr_t *value = expr_bind(scope, node, err);
    if (!value || !(rule->value = expr_cast(scope, value, type, err)))
        return false;
    const expr_t *sides[] = {expr_column(scope->arena, rule->column, type), rule->value};
    return kind == RULE_DEFAULT || (rule->condition = expr_call(scope, "<=>", sides, 2, err));
}

static const char *title_of(arena_t *arena, rule_kind_t kind, const char *key)
{
    if (kind == RULE_CHECK)
        return arena_strdup(arena, key);
    return arena_printf(arena, "the %s column `%s`",
                        kind == RULE_DEFAULT ? "default of" : "generated", key);
}

const delta_rules_t *delta_rules_new(arena_t *arena, const type_t *schema, const json_t *text,
                                     const zone_t *zone, err_t *err)
{
    if (!zone)
        WEIR_ASSERT(zone_find((span_t){"UTC", 3}, &zone));
    size_t count = 0;
    for (rule_kind_t kind = 0; kind < RULE_KINDS; kind++)
        count += json_object_size(json_object_get(text, groups[kind]));
    delta_rules_t *self = ARENA_NEW(arena, delta_rules_t, 1);
    *self = (delta_rules_t){schema, zone, .rules = ARENA_NEW(arena, rule_t, count)};
    expr_scope_t *scope = ARENA_NEW(arena, expr_scope_t, 1);
    *scope = (expr_scope_t){arena, schema, .zone = zone};
    for (rule_kind_t kind = 0; kind < RULE_KINDS; kind++) {
        const char *key;
        json_t *sql;
        json_object_foreach (json_object_get(text, groups[kind]), key, sql) {
            rule_t *rule = &self->rules[self->count++];
            rule->title = title_of(arena, kind, key);
            rule->sql = arena_strdup(arena, json_string_value(sql));
            if (bind_rule(rule, scope, kind, key, err))
                continue;
            err->kind = ERR_REFUSED;
            err_prepend(err, "weir cannot honour %s (%.500s)", rule->title, rule->sql);
            return NULL;
        }
    }
    return self;
}

static void print_values(const delta_rules_t *self, const expr_t *expr, const column_t *rows,
                         uint32_t row, buffer_t *out)
{
    bool *is_read = NEW(bool, self->schema->field_count);
    expr_mark_columns(expr, is_read);
    for (uint32_t i = 0; i < self->schema->field_count; i++) {
        if (!is_read[i])
            continue;
        buffer_printf(out, "%s %s = ", out->size > 0 ? "," : " with", self->schema->fields[i].name);
        size_t end = out->size + SHOWN_BYTES_MAX;
        cast_print(&rows->children[i], row, self->zone, out);
        if (out->size <= end)
            continue;
        while ((out->data[end] & 0xc0) == 0x80 && end > 0)
            end--;
        out->size = end;
        buffer_append_text(out, "...");
    }
    free(is_read);
}

// The first row that is not true, or the length.
static uint32_t find_violation(const column_t *verdicts)
{
    uint32_t row = 0;
    for (; row < verdicts->length && !column_is_null(verdicts, row); row++) {
        uint32_t at = row;
        const column_t *flat = column_resolve(verdicts, &at);
        if (!bits_get(flat->values, at))
            break;
    }
    return row;
}

static bool check(const delta_rules_t *self, const rule_t *rule, expr_run_t *run,
                  const column_t *rows, err_t *err)
{
    column_t verdicts;
    if (!expr_evaluate(rule->condition, run, rows, &verdicts, err))
        return err_context(err, "%s", rule->title);
    uint32_t row = find_violation(&verdicts);
    if (row == rows->length)
        return true;
    buffer_t values = {0};
    print_values(self, rule->condition, rows, row, &values);
    err_write(err, ERR_REFUSED, "%s (%.500s) is violated by a row%.1000s", rule->title, rule->sql,
              buffer_text(&values));
    buffer_free(&values);
    return false;
}

static bool fill(const delta_rules_t *self, const rule_t *rule, expr_run_t *run, column_t *rows,
                 err_t *err)
{
    column_t value;
    size_t size_bytes = rows->type->field_count * sizeof value;
    column_t *columns = arena_copy(run->arena, rows->children, size_bytes);
    if (!expr_evaluate(rule->value, run, rows, &value, err) ||
        !conform_column(run->arena, &value, self->schema->fields[rule->column].type,
                        &columns[rule->column], err))
        return err_context(err, "%s", rule->title);
    rows->children = columns;
    return true;
}

bool delta_rules_apply(const delta_rules_t *self, arena_t *arena, const type_t *given,
                       column_t *rows, err_t *err)
{
    if (self->count == 0)
        return true;
    expr_run_t run = {arena, .now_us = clock_wall_ms() * 1000};
    arc4random_buf(&run.seed, sizeof run.seed);
    for (const rule_t *rule = self->rules; rule < self->rules + self->count; rule++) {
        bool is_absent =
            rule->value && type_find_field(given, self->schema->fields[rule->column].name) < 0;
        if (is_absent ? !fill(self, rule, &run, rows, err)
                      : rule->condition && !check(self, rule, &run, rows, err))
            return false;
    }
    return true;
}

static bool check_file(const delta_rules_t *self, const delta_layout_t *layout,
                       const column_t *adds, uint32_t row, err_t *err)
{
    delta_file_reader_t *reader = delta_file_reader_open(layout, adds, row, err);
    arena_t arena = {0};
    bool ok = reader != NULL;
    for (size_t group = 0; ok && group < delta_file_reader_group_count(reader); group++) {
        column_t stored, rows;
        ok = delta_file_reader_read(reader, group, &arena, &stored, err) &&
             conform_column(&arena, &stored, self->schema, &rows, err) &&
             (rows.length == 0 || delta_rules_apply(self, &arena, self->schema, &rows, err));
        arena_reset(&arena);
    }
    arena_free(&arena);
    delta_file_reader_destroy(&reader);
    return ok;
}

bool delta_rules_check_table(const delta_rules_t *self, const char *table, int64_t version,
                             delta_file_set_t *passed, err_t *err)
{
    arena_t arena = {0};
    bool *is_read = ARENA_NEW(&arena, bool, self->schema->field_count);
    for (size_t i = 0; i < self->count; i++)
        expr_mark_columns(self->rules[i].condition, is_read);
    delta_walk_t *walk = delta_walk_open(table, version, err);
    const delta_layout_t *layout =
        walk ? delta_layout_new(&arena, table, delta_walk_head(walk), is_read, self->zone, err)
             : NULL;
    bool ok = layout != NULL;
    for (column_t files; ok && (ok = delta_walk_next(walk, &files, err)) && files.length > 0;) {
        const column_t *adds = &files.children[DELTA_ADD];
        for (uint32_t row = 0; ok && row < files.length; row++)
            ok = !delta_file_set_insert(passed, adds, row) ||
                 check_file(self, layout, adds, row, err);
    }
    delta_walk_destroy(&walk);
    arena_free(&arena);
    return ok;
}
