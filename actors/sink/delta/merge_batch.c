// sink/delta/merge_batch.c: copies chunks into the one set of rows that a merge takes.
#include "sink/delta/merge_batch.h"
#include "column/conform.h"

static const struct {
    const char *option, *name;
} fault_columns[] = {{"columnNameOfCorruptRecord", "_corrupt_record"},
                     {"rescuedDataColumn", "_rescued_data"}};

static bool check_empty(const column_t *rows, const char *name, err_t *err)
{
    int at = name ? type_find_field(rows->type, name) : -1;
    const column_t *column = at < 0 ? NULL : &rows->children[at];
    if (!column || column->type->kind != TYPE_STRING || column->null_count == column->length)
        return true;
    uint32_t row = 0;
    while (column_is_null(column, row))
        row++;
    span_t text = column_bytes(column, row);
    return err_set(err, ERR_REFUSED,
                   "a row that did not parse in full could overwrite a good one: its `%s` is "
                   "'%.*s'; leave such rows out with the step 'filter: %s IS NULL', or merge them "
                   "as they are with 'drop: %s'",
                   name, (int)MIN_OF(text.size, 300), text.data, name, name);
}

// The usual names count whatever the source, since a table keeps them for the next reader.
static bool check_sound(const plan_actor_t *sink, const column_t *rows, err_t *err)
{
    for (size_t i = 0; i < COUNT_OF(fault_columns); i++) {
        if (!check_empty(rows, fault_columns[i].name, err))
            return false;
        for (size_t input = 0; input < sink->input_count; input++) {
            const json_t *options = plan_origin(sink->inputs[input])->options;
            if (!check_empty(rows, document_text(options, fault_columns[i].option), err))
                return false;
        }
    }
    return true;
}

builder_t *merge_batch_new(const plan_actor_t *sink, const type_t *schema, const column_t *chunks,
                           size_t count, err_t *err)
{
    builder_t *self = builder_new(schema);
    arena_t arena = {0};
    bool ok = count == 0 || conform_check(chunks->type, schema, CONFORM_REFUSE_EXTRA, err);
    for (size_t i = 0; ok && i < count; i++) {
        column_t rows;
        arena_reset(&arena);
        if (!(ok = conform_column(&arena, &chunks[i], schema, &rows, err)))
            break;
        rows = column_flatten(&arena, &rows);
        builder_append_rows(self, &rows, 0, rows.length);
        ok = check_sound(sink, &rows, err);
    }
    arena_free(&arena);
    if (!ok)
        builder_destroy(&self);
    return self;
}

bool merge_batch_extend(builder_t *self, builder_t *more, err_t *err)
{
    if (builder_size_bytes(self) + builder_size_bytes(more) > MERGE_BATCH_BYTES_MAX)
        return err_set(err, ERR_REFUSED,
                       "a merge holds its batch in memory, and this one is over %zu MiB; give the "
                       "source a lower maxBytesPerTrigger, and reset it if the batch comes again",
                       (size_t)(MERGE_BATCH_BYTES_MAX / MIB));
    arena_t arena = {0};
    column_t given = builder_view(more, &arena), rows;
    bool ok = conform_column(&arena, &given, self->type, &rows, err);
    if (ok)
        builder_append_rows(self, &rows, 0, rows.length);
    arena_free(&arena);
    return ok;
}
