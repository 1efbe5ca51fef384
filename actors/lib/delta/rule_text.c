// delta/rule_text.c: gathers constraints, invariants, length limits, generated columns and
// defaults.
#include "delta/rule_text.h"
#include "column/type_json.h"
#include "delta/schema.h"

#include <strings.h>

#define INVARIANT_KEY "delta.invariants"
#define LIMIT_KEY "__CHAR_VARCHAR_TYPE_STRING"

static const struct {
    const char *key, *group, *feature;
} fillers[] = {
    {"delta.generationExpression", "generated", "generatedColumns"},
    {"CURRENT_DEFAULT", "defaults", "allowColumnDefaults"},
};

typedef struct {
    json_t *rules, *checks;
    arena_t arena;
    err_t *err;
} gatherer_t;

// The SQL for a field of `parent`, which is NULL for the row.
static const char *field_of(gatherer_t *self, const char *parent, const json_t *member)
{
    buffer_t quoted = {0};
    for (const char *at = document_text(member, "name"); *at; at++)
        buffer_append(&quoted, *at == '`' ? "``" : at, *at == '`' ? 2 : 1);
    const char *path = arena_printf(&self->arena, "%s%s`%s`", parent ? parent : "",
                                    parent ? "." : "", buffer_text(&quoted));
    buffer_free(&quoted);
    return path;
}

static bool take(const char **at, const char *text)
{
    bool is_there = strncasecmp(*at, text, strlen(text)) == 0;
    *at += is_there ? strlen(text) : 0;
    return is_there;
}

// A type such as "array<varchar(3)>" is read beside the JSON of the same type, which has the names.
// Each of these moves past one type, and appends a condition on `value`.
static bool print_limit(gatherer_t *self, const char **at, const json_t *type, const char *value,
                        buffer_t *out);

static bool print_each(gatherer_t *self, const char **at, const json_t *type, const char *function,
                       const char *value, buffer_t *out)
{
    const char *item = arena_printf(&self->arena, "item%zu", out->size);
    buffer_printf(out, "(%s IS NULL OR forall(%s(%s), %s -> ", value, function, value, item);
    bool ok = type && print_limit(self, at, type, item, out);
    buffer_append_text(out, "))");
    return ok;
}

static bool print_members(gatherer_t *self, const char **at, const json_t *type, const char *value,
                          buffer_t *out)
{
    size_t index = 0;
    do {
        const json_t *member = json_array_get(json_object_get(type, "fields"), index++);
        *at += strcspn(*at, ":");
        buffer_append_text(out, index > 1 ? " AND " : "");
        if (!member || !take(at, ":") ||
            !print_limit(self, at, json_object_get(member, "type"), field_of(self, value, member),
                         out))
            return false;
    } while (take(at, ","));
    return true;
}

static bool print_limit(gatherer_t *self, const char **at, const json_t *type, const char *value,
                        buffer_t *out)
{
    if (take(at, "array<"))
        return print_each(self, at, json_object_get(type, "elementType"), "", value, out) &&
               take(at, ">");
    if (take(at, "struct<"))
        return print_members(self, at, type, value, out) && take(at, ">");
    if (take(at, "map<")) {
        bool ok = print_each(self, at, json_object_get(type, "keyType"), "map_keys", value, out);
        buffer_append_text(out, " AND ");
        return ok && take(at, ",") &&
               print_each(self, at, json_object_get(type, "valueType"), "map_values", value, out) &&
               take(at, ">");
    }
    if (take(at, "varchar(") || take(at, "char("))
        buffer_printf(out, "(%s IS NULL OR length(%s) <= %ld)", value, value,
                      strtol(*at, NULL, 10));
    else
        buffer_append_text(out, "true");
    if (take(at, "decimal("))
        *at += strcspn(*at, ")");
    *at += strcspn(*at, ",>");
    return true;
}

static bool refuse(gatherer_t *self, const char *column, const char *feature)
{
    return err_set(self->err, ERR_REFUSED,
                   "column `%s` uses %s in a way that weir does not support; write to a table "
                   "without it",
                   column, feature);
}

static bool gather_limit(gatherer_t *self, const json_t *member, const char *path)
{
    const char *limit = document_text(json_object_get(member, "metadata"), LIMIT_KEY), *at = limit;
    if (!limit)
        return true;
    buffer_t sql = {0};
    bool ok = print_limit(self, &at, json_object_get(member, "type"), path, &sql) && !*at;
    document_set_text(self->checks, arena_printf(&self->arena, "the type %s of %s", limit, path),
                      buffer_text(&sql));
    buffer_free(&sql);
    return ok || refuse(self, document_text(member, "name"), "CHAR or VARCHAR");
}

static bool gather_invariant(gatherer_t *self, const json_t *member, const char *path)
{
    const char *text = document_text(json_object_get(member, "metadata"), INVARIANT_KEY);
    if (!text)
        return true;
    json_t *parsed = json_loads(text, 0, NULL);
    const char *sql = document_text(json_object_get(parsed, "expression"), "expression");
    document_set_text(self->checks, arena_printf(&self->arena, "the invariant of %s", path), sql);
    json_decref(parsed);
    return sql || refuse(self, document_text(member, "name"), "invariants");
}

static bool gather_fillers(gatherer_t *self, const json_t *member)
{
    for (size_t i = 0; i < COUNT_OF(fillers); i++) {
        const char *sql = document_text(json_object_get(member, "metadata"), fillers[i].key);
        const char *nested =
            delta_schema_find_marked(json_object_get(member, "type"), fillers[i].key);
        if (nested)
            return refuse(self, nested, fillers[i].feature);
        if (sql)
            document_set_text(json_object_get(self->rules, fillers[i].group),
                              document_text(member, "name"), sql);
    }
    return true;
}

static bool gather_type(gatherer_t *self, const json_t *type, const char *parent)
{
    if (!type_json_is(type, "struct")) {
        const char *limited = delta_schema_find_marked(type, LIMIT_KEY);
        const char *bound = delta_schema_find_marked(type, INVARIANT_KEY);
        return (!limited || refuse(self, limited, "CHAR or VARCHAR")) &&
               (!bound || refuse(self, bound, "invariants"));
    }
    const json_t *members = json_object_get(type, "fields");
    for (size_t i = 0; i < json_array_size(members); i++) {
        const json_t *member = json_array_get(members, i), *inner = json_object_get(member, "type");
        if (json_is_string(inner) && json_object_size(json_object_get(member, "metadata")) == 0)
            continue;
        const char *path = field_of(self, parent, member);
        if (!gather_limit(self, member, path) || !gather_invariant(self, member, path) ||
            (!parent && !gather_fillers(self, member)) || !gather_type(self, inner, path))
            return false;
    }
    return true;
}

json_t *delta_rule_text(const json_t *schema, const json_t *properties, err_t *err)
{
    gatherer_t self = {json_pack("{s{} s{} s{}}", "checks", "generated", "defaults"), .err = err};
    self.checks = json_object_get(self.rules, "checks");
    const char *key;
    json_t *sql;
    json_object_foreach ((json_t *)properties, key, sql) {
        const char *name = key;
        if (take(&name, DELTA_CONSTRAINT_PREFIX) && json_is_string(sql))
            json_object_set(self.checks, arena_printf(&self.arena, "the CHECK constraint %s", name),
                            sql);
    }
    if (!gather_type(&self, schema, NULL)) {
        json_decref(self.rules);
        self.rules = NULL;
    }
    arena_free(&self.arena);
    return self.rules;
}
