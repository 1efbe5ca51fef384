// delta/schema.c: reads, writes and extends the JSON form of a schema.
#include "delta/schema.h"
#include "column/ddl.h"

static const char *const simple_names[] = {
    [TYPE_BOOLEAN] = "boolean",     [TYPE_BYTE] = "byte",
    [TYPE_SHORT] = "short",         [TYPE_INT] = "integer",
    [TYPE_LONG] = "long",           [TYPE_FLOAT] = "float",
    [TYPE_DOUBLE] = "double",       [TYPE_DATE] = "date",
    [TYPE_TIMESTAMP] = "timestamp", [TYPE_TIMESTAMP_NTZ] = "timestamp_ntz",
    [TYPE_STRING] = "string",       [TYPE_BINARY] = "binary",
};

static bool is_text(const json_t *json, const char *text)
{
    return json_is_string(json) && strcmp(json_string_value(json), text) == 0;
}

static bool is_kind(const json_t *json, const char *kind)
{
    return is_text(json_object_get(json, "type"), kind);
}

typedef struct {
    arena_t *arena;
    size_t field_count;
    const char *column; // the innermost one so far
    err_t *err;
} parser_t;

static const type_t *parse_type(parser_t *self, const json_t *json, int depth);

static const type_t *malformed(parser_t *self)
{
    err_write(self->err, ERR_DATA, "the log is damaged: its schema is malformed");
    return NULL;
}

static const type_t *parse_named(parser_t *self, const char *name)
{
    for (type_kind_t kind = 0; kind < COUNT_OF(simple_names); kind++) {
        if (simple_names[kind] && strcmp(name, simple_names[kind]) == 0)
            return type_simple(kind);
    }
    if (strncmp(name, "decimal", strlen("decimal")) == 0) {
        const type_t *type = ddl_parse_type(self->arena, (span_t){name, strlen(name)}, self->err);
        return type ? type : malformed(self);
    }
    err_write(self->err, ERR_REFUSED,
              "column `%s` has the type %s%s, which weir does not support; use a table without it",
              self->column, name, strcmp(name, "variant") == 0 ? " (feature variantType)" : "");
    return NULL;
}

static const type_t *parse_struct(parser_t *self, const json_t *members, int depth)
{
    field_t *fields = ARENA_NEW(self->arena, field_t, json_array_size(members));
    uint32_t count = 0;
    for (size_t i = 0; i < json_array_size(members); i++) {
        const json_t *member = json_array_get(members, i);
        if (!document_text(member, "name"))
            return malformed(self);
        if (is_kind(member, "void"))
            continue;
        field_t *field = &fields[count++];
        self->field_count++;
        self->column = field->name = arena_strdup(self->arena, document_text(member, "name"));
        field->nullable = !json_is_false(json_object_get(member, "nullable"));
        field->type = parse_type(self, json_object_get(member, "type"), depth + 1);
        if (!field->type)
            return NULL;
    }
    return type_struct(self->arena, fields, count);
}

static const type_t *parse_type(parser_t *self, const json_t *json, int depth)
{
    if (depth > TYPE_DEPTH_MAX || self->field_count > TYPE_FIELDS_MAX) {
        err_write(self->err, ERR_REFUSED, "the schema has more than %d fields or %d levels",
                  TYPE_FIELDS_MAX, TYPE_DEPTH_MAX);
        return NULL;
    }
    if (json_is_string(json))
        return parse_named(self, json_string_value(json));
    if (is_kind(json, "struct"))
        return parse_struct(self, json_object_get(json, "fields"), depth);
    if (is_kind(json, "array")) {
        const type_t *element = parse_type(self, json_object_get(json, "elementType"), depth + 1);
        return element ? type_array(self->arena, element, document_flag(json, "containsNull"))
                       : NULL;
    }
    if (is_kind(json, "map")) {
        const type_t *key = parse_type(self, json_object_get(json, "keyType"), depth + 1);
        const type_t *value =
            key ? parse_type(self, json_object_get(json, "valueType"), depth + 1) : NULL;
        return value ? type_map(self->arena, key, value, document_flag(json, "valueContainsNull"))
                     : NULL;
    }
    return document_text(json, "type") ? parse_named(self, document_text(json, "type"))
                                       : malformed(self);
}

const type_t *delta_schema_parse(arena_t *arena, const json_t *json, err_t *err)
{
    parser_t self = {.arena = arena, .err = err};
    return is_kind(json, "struct") ? parse_type(&self, json, 0) : malformed(&self);
}

static json_t *print_type(const type_t *type, bool keeps_not_null);

static json_t *print_field(const field_t *field, bool keeps_not_null)
{
    return json_pack("{so so sb s{}}", "name", document_string(field->name), "type",
                     print_type(field->type, keeps_not_null), "nullable",
                     field->nullable || !keeps_not_null, "metadata");
}

static const type_t *map_part(const type_t *map, int position)
{
    return map->fields->type->fields[position].type;
}

static json_t *print_type(const type_t *type, bool keeps_not_null)
{
    if (type->kind == TYPE_DECIMAL)
        return json_sprintf("decimal(%d,%d)", type->precision, type->scale);
    if (type->kind == TYPE_ARRAY)
        return json_pack("{ss so sb}", "type", "array", "elementType",
                         print_type(type->fields->type, false), "containsNull", true);
    if (type->kind == TYPE_MAP)
        return json_pack("{ss so so sb}", "type", "map", "keyType",
                         print_type(map_part(type, 0), false), "valueType",
                         print_type(map_part(type, 1), false), "valueContainsNull", true);
    if (type->kind != TYPE_STRUCT)
        return json_string(simple_names[type->kind]);
    json_t *members = json_array();
    for (uint32_t i = 0; i < type->field_count; i++)
        json_array_append_new(members, print_field(&type->fields[i], keeps_not_null));
    return json_pack("{ss so}", "type", "struct", "fields", members);
}

json_t *delta_schema_print(const type_t *schema)
{
    return print_type(schema, true);
}

// Starts at `*next`, so that members asked for in order are found at once.
static json_t *find_member(const json_t *members, const char *name, size_t *next)
{
    size_t count = json_array_size(members);
    for (size_t tried = 0; tried < count; tried++) {
        json_t *member = json_array_get(members, (*next)++ % count);
        const char *candidate = document_text(member, "name");
        if (type_names_match((span_t){name, strlen(name)}, (span_t){candidate, strlen(candidate)}))
            return member;
    }
    return NULL;
}

bool delta_schema_merge(json_t *json, const type_t *rows)
{
    if (rows->kind == TYPE_ARRAY)
        return delta_schema_merge(json_object_get(json, "elementType"), rows->fields->type);
    if (rows->kind == TYPE_MAP) {
        bool has_grown = delta_schema_merge(json_object_get(json, "keyType"), map_part(rows, 0));
        return delta_schema_merge(json_object_get(json, "valueType"), map_part(rows, 1)) ||
               has_grown;
    }
    if (rows->kind != TYPE_STRUCT || !is_kind(json, "struct"))
        return false;
    json_t *members = json_object_get(json, "fields");
    bool has_grown = false;
    size_t next = 0;
    for (uint32_t i = 0; i < rows->field_count; i++) {
        const field_t *field = &rows->fields[i];
        json_t *member = find_member(members, field->name, &next);
        if (!member)
            json_array_append_new(members, print_field(field, false));
        has_grown |= !member || delta_schema_merge(json_object_get(member, "type"), field->type);
    }
    return has_grown;
}

static bool has_key(json_t *object, const char *prefix)
{
    const char *key;
    json_t *value;
    json_object_foreach (object, key, value) {
        if (strncmp(key, prefix, strlen(prefix)) == 0)
            return true;
    }
    return false;
}

const char *delta_schema_find_marked(const json_t *json, const char *prefix)
{
    static const char *const inner_keys[] = {"type", "elementType", "keyType", "valueType"};
    if (!json_is_object(json))
        return NULL;
    if (has_key(json_object_get(json, "metadata"), prefix))
        return document_text(json, "name");
    const char *found = NULL;
    const json_t *members = json_object_get(json, "fields");
    for (size_t i = 0; !found && i < json_array_size(members); i++)
        found = delta_schema_find_marked(json_array_get(members, i), prefix);
    for (size_t i = 0; !found && i < COUNT_OF(inner_keys); i++)
        found = delta_schema_find_marked(json_object_get(json, inner_keys[i]), prefix);
    return found;
}
