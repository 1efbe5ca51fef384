// source/cursor_steps.c: chooses the steps that a batch goes through.
#include "base/secret.h"
#include "source/cursor.h"
#include "wire/packed.h"

#include <inttypes.h>

void cursor_set_steps(cursor_t *cursor, const steps_t *steps)
{
    cursor->passage = passage_of_batch(steps, cursor->source->ledger.stream.text,
                                       cursor->outlet->position.batch, cursor->entry.time_ms);
}

// A replay goes through the steps as they were, and any batch with the columns that it has.
static bool bind_steps(cursor_t *cursor, span_t packed, err_t *err)
{
    const plan_actor_t *spec = cursor->source->actor->spec;
    cursor_set_steps(cursor, NULL);
    if (packed.size == 0)
        return true;
    json_t *hidden = packed_to_document(packed), *definition = secret_reveal(hidden);
    json_decref(hidden);
    if (!definition)
        return checkpoint_damaged(cursor->source->actor->checkpoint, "of a batch", err);
    steps_request_t request = {spec->name, definition, cursor->reading->schema, spec->metadata};
    if (secret_is_missing(definition) && !json_equal(definition, spec->steps_definition))
        err_write(err, ERR_REFUSED,
                  "they use a ${secret:...} that the pipeline file no longer "
                  "names; put it back until every sink has the batch");
    else
        cursor_set_steps(cursor, steps_bind(&cursor->own_steps, &request, &(size_t){0}, err));
    json_decref(definition);
    if (cursor->passage.steps)
        return true;
    err->kind = ERR_REFUSED;
    return err_context(err, "batch %" PRIu64 " cannot go through its steps",
                       cursor->outlet->position.batch);
}

bool cursor_suit_steps(cursor_t *cursor, span_t packed, err_t *err)
{
    reading_t *reading = cursor->reading;
    arena_t *arena = &cursor->own_steps;
    arena_reset(arena);
    if (!bind_steps(cursor, packed, err)) {
        cursor_drop_reading(cursor, false);
        return false;
    }
    const steps_t *steps = cursor->passage.steps;
    const bool *is_sent = traced_sent_columns(steps ? steps_schema(steps) : reading->schema,
                                              cursor->source->actor->spec, arena);
    reading->is_needed = steps ? steps_needed_columns(steps, arena, is_sent) : is_sent;
    return true;
}
