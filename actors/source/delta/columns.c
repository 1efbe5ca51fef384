// source/delta/columns.c: finds a Delta source's schema while the plan is made.
#include "source/delta/columns.h"
#include "delta/head.h"
#include "delta/property.h"
#include "delta/schema.h"
#include "source/delta/rows.h"

// Appends the table's schema as the log spells it, or nothing if there is no table.
static bool fetch_schema(const plan_actor_t *source, buffer_t *out, err_t *err)
{
    arena_t arena = {0};
    delta_head_t head;
    bool ok =
        delta_head_load(&head, source->location, DELTA_LATEST, &arena, &(delta_segment_t){0}, err);
    if (ok && head.version >= 0) {
        buffer_append_text(out, document_text(head.metadata, "schemaString"));
        if (document_flag(source->options, "readChangeFeed") && source->writer_count == 0 &&
            !delta_property_is_on(delta_head_properties(&head), "delta.enableChangeDataFeed"))
            ok = err_set(err, ERR_CONFIG,
                         "readChangeFeed: %s has no change feed; set its property "
                         "delta.enableChangeDataFeed to true",
                         source->location);
    }
    delta_head_free(&head);
    arena_free(&arena);
    return ok;
}

static const type_t *add_change_columns(const type_t *schema, arena_t *arena, err_t *err)
{
    const type_t *longer = rows_with_change_columns(arena, schema);
    for (uint32_t i = schema->field_count; i < longer->field_count; i++) {
        if (type_find_field(schema, longer->fields[i].name) >= 0) {
            err_write(err, ERR_CONFIG,
                      "readChangeFeed: the table has a column `%s` of its own; rename it",
                      longer->fields[i].name);
            return NULL;
        }
    }
    return longer;
}

const type_t *columns_of_source(const plan_t *plan, const plan_actor_t *source, arena_t *arena,
                                err_t *err)
{
    span_t text;
    if (!plan_remember(plan, source, fetch_schema, &text, err))
        return NULL;
    if (text.size == 0 && source->writer_count == 0) {
        err_write(err, ERR_CONFIG,
                  "there is no Delta table at %s; name one that exists, or that a sink of this "
                  "pipeline writes",
                  source->location);
        return NULL;
    }
    // Uniting makes every column able to hold nulls, as it must where a version lacks it.
    const type_t *schema = type_struct(arena, NULL, 0);
    if (text.size > 0) {
        json_t *json = json_loadb(text.data, text.size, JSON_ALLOW_NUL, NULL);
        schema = delta_schema_parse(arena, json, err);
        schema = schema ? plan_unite_types(arena, schema, schema, err) : NULL;
        json_decref(json);
    }
    for (size_t i = 0; schema && i < source->writer_count; i++) {
        const plan_actor_t *writer = plan_find_actor(plan, source->writers[i]);
        if (text.size == 0 || writer->grows_table)
            schema = plan_unite_types(arena, schema, writer->table_schema, err);
        if (!schema)
            err_prepend(err, "the rows of sink '%s' do not go with the table", writer->name);
    }
    if (schema && document_flag(source->options, "readChangeFeed"))
        return add_change_columns(schema, arena, err);
    return schema;
}
