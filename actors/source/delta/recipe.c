// source/delta/recipe.c: the stored forms of a Delta source's state and recipes.
#include "source/delta/recipe.h"
#include "column/ddl.h"
#include "wire/packed.h"

#include <inttypes.h>
#include <xxhash.h>

json_t *place_print(place_t self)
{
    return json_pack("{sI sI sb}", "version", (json_int_t)self.version, "index",
                     (json_int_t)self.index, "inSnapshot", self.in_snapshot);
}

place_t place_parse(const json_t *json)
{
    return (place_t){document_integer(json, "version"), document_integer(json, "index"),
                     document_flag(json, "inSnapshot")};
}

json_t *place_offset(place_t self, const char *table_id)
{
    return json_pack("{si so sI sI sb}", "sourceVersion", 1, "reservoirId",
                     document_string(table_id), "reservoirVersion", (json_int_t)self.version,
                     "index", (json_int_t)self.index - 1, "isStartingVersion", self.in_snapshot);
}

json_t *shape_of(const plan_t *plan, const plan_actor_t *source, const delta_head_t *head,
                 err_t *err)
{
    arena_t arena = {0};
    const type_t *schema = plan_unite_types(&arena, source->input_schema, head->schema, err);
    json_t *shape = NULL;
    if (schema) {
        buffer_t text = {0};
        ddl_print_schema(schema, &text);
        shape = json_pack("{sO sO ss% sb ss}", "protocol", head->protocol, "metaData",
                          head->metadata, "schema", buffer_text(&text), text.size, "changeFeed",
                          document_flag(source->options, "readChangeFeed"), "timeZone",
                          plan->time_zone);
        buffer_free(&text);
    } else {
        err->kind = ERR_REFUSED;
        err_prepend(err, "%s has changed the type of a column", source->location);
        err_append(err, "read it afresh with 'weir reset %s %s'", plan->path, source->name);
    }
    arena_free(&arena);
    return shape;
}

bool shape_head(const json_t *shape, delta_head_t *head, err_t *err)
{
    *head = (delta_head_t){.protocol = json_incref(json_object_get(shape, "protocol")),
                           .metadata = json_incref(json_object_get(shape, "metaData"))};
    return delta_head_settle(head, err);
}

const char *shape_table_id(const json_t *shape)
{
    return document_text(json_object_get(shape, "metaData"), "id");
}

// A copy with the key of its shape in place of the shape.
static json_t *with_shape_key(const json_t *record)
{
    buffer_t packed = {0};
    packed_from_document(json_object_get(record, "shape"), &packed);
    json_t *copy = json_copy((json_t *)record);
    json_object_set_new(copy, "shape",
                        json_sprintf("shape/%016" PRIx64, XXH3_64bits(packed.data, packed.size)));
    buffer_free(&packed);
    return copy;
}

// Puts the shape back in place of its key, or else frees and clears the record.
static bool restore_shape(checkpoint_t *checkpoint, json_t **record, err_t *err)
{
    if (json_is_object(json_object_get(*record, "shape")))
        return true;
    const char *key = document_text(*record, "shape");
    json_t *shape = NULL;
    bool ok = (!key || checkpoint_get_document(checkpoint, key, &shape, err)) &&
              (shape || checkpoint_damaged(checkpoint, "of a table's schema", err));
    json_object_set_new(*record, "shape", shape);
    if (!ok) {
        json_decref(*record);
        *record = NULL;
    }
    return ok;
}

bool state_load(checkpoint_t *checkpoint, json_t **state, err_t *err)
{
    return checkpoint_get_document(checkpoint, STATE_KEY, state, err) &&
           (!*state || restore_shape(checkpoint, state, err));
}

void state_store(const json_t *state, changes_t *changes)
{
    json_t *stored = with_shape_key(state);
    changes_put_document(changes, document_text(stored, "shape"), json_object_get(state, "shape"));
    changes_put_document(changes, STATE_KEY, stored);
    json_decref(stored);
}

void recipe_pack(const json_t *recipe, buffer_t *out)
{
    json_t *stored = with_shape_key(recipe);
    packed_from_document(stored, out);
    json_decref(stored);
}

json_t *recipe_unpack(checkpoint_t *checkpoint, span_t packed, err_t *err)
{
    json_t *recipe = packed_to_document(packed);
    return restore_shape(checkpoint, &recipe, err) ? recipe : NULL;
}
