// delta/data_encode.c: fits rows to the table, and encodes a row group for each partition.
#include "column/conform.h"
#include "delta/data_encoded.h"
#include "delta/grouping.h"
#include "delta/partition.h"
#include "delta/rules.h"

typedef struct {
    const delta_shape_t *shape;
    parquet_encoder_t *encoder;
    arena_t arena;
    const type_t *stored_schema;
    size_t chunk_count;
    column_t *fitted, *stored; // the chunks that have rows, with and without partition columns
    delta_encoded_t *result;
} encoding_t;

static bool fit_chunks(encoding_t *self, const column_t *chunks, size_t chunk_count, err_t *err)
{
    arena_t *arena = &self->arena;
    const type_t *schema = self->shape->schema;
    const delta_rules_t *rules = self->shape->rules;
    if (chunk_count > 0 && !conform_check(chunks->type, schema, CONFORM_REFUSE_EXTRA, err))
        return false;
    self->fitted = ARENA_NEW(arena, column_t, chunk_count);
    self->stored = ARENA_NEW(arena, column_t, chunk_count);
    for (size_t i = 0; i < chunk_count; i++) {
        if (chunks[i].length == 0)
            continue;
        column_t *fitted = &self->fitted[self->chunk_count];
        column_t *stored = &self->stored[self->chunk_count++];
        if (!conform_column(arena, &chunks[i], schema, fitted, err))
            return false;
        if (rules && !delta_rules_apply(rules, arena, chunks[i].type, fitted, err))
            return err_hint(err, "correct such rows or filter them out, or change the table");
        if (!conform_column(arena, fitted, self->stored_schema, stored, err))
            return false;
        if (!conform_check_nulls(arena, fitted, err))
            return err_hint(err, "give such rows a value, or let the table's column hold nulls");
    }
    return true;
}

// `row` of `fitted` is any row of the partition.
static bool add_piece(encoding_t *self, const column_t *fitted, uint32_t row,
                      const column_t *chunks, size_t chunk_count, err_t *err)
{
    json_t *values = partition_values(self->shape, fitted, row, err);
    if (!values)
        return false;
    *BUFFER_PUSH(&self->result->pieces, delta_piece_t) = (delta_piece_t){
        values, parquet_encode(self->encoder, self->stored_schema, chunks, chunk_count)};
    return true;
}

// Gathers the entries from `first` up to `end` into `taken`, a chunk for each that they come from.
static size_t take_partition(const encoding_t *self, const grouping_t *grouping, uint32_t first,
                             uint32_t end, arena_t *scratch, column_t *taken)
{
    size_t count = 0;
    for (uint32_t last = first; first < end; first = last) {
        while (last < end && grouping->chunks[last] == grouping->chunks[first])
            last++;
        const column_t *chunk = &self->stored[grouping->chunks[first]];
        taken[count++] = last - first == chunk->length
                             ? *chunk
                             : column_take(scratch, chunk, grouping->rows + first, last - first);
    }
    return count;
}

static bool encode_partitions(encoding_t *self, err_t *err)
{
    if (self->shape->partition_count == 0)
        return add_piece(self, self->fitted, 0, self->stored, self->chunk_count, err);
    grouping_t grouping = grouping_sort(&self->arena, self->shape, self->fitted, self->chunk_count);
    column_t *taken = ARENA_NEW(&self->arena, column_t, self->chunk_count);
    arena_t scratch = {0};
    bool ok = true;
    for (uint32_t i = 0; ok && i < grouping.partition_count; i++) {
        uint32_t first = grouping.starts[i], end = grouping.starts[i + 1];
        if (first == end)
            continue;
        arena_reset(&scratch);
        size_t count = take_partition(self, &grouping, first, end, &scratch, taken);
        ok = add_piece(self, &self->fitted[grouping.chunks[first]], grouping.rows[first], taken,
                       count, err);
    }
    arena_free(&scratch);
    return ok;
}

delta_encoded_t *delta_encode(const delta_shape_t *shape, parquet_encoder_t *encoder,
                              const column_t *chunks, size_t chunk_count, err_t *err)
{
    encoding_t self = {.shape = shape, .encoder = encoder, .result = NEW(delta_encoded_t, 1)};
    self.stored_schema = partition_stored_schema(&self.arena, shape);
    if (!fit_chunks(&self, chunks, chunk_count, err) ||
        (self.chunk_count > 0 && !encode_partitions(&self, err)))
        delta_encoded_destroy(&self.result);
    arena_free(&self.arena);
    return self.result;
}

void delta_encoded_destroy(delta_encoded_t **self_p)
{
    delta_encoded_t *self = *self_p;
    if (!self)
        return;
    delta_piece_t *pieces = BUFFER_ITEMS(&self->pieces, delta_piece_t);
    for (size_t i = 0; i < BUFFER_COUNT(&self->pieces, delta_piece_t); i++) {
        json_decref(pieces[i].partition_values);
        parquet_group_destroy(&pieces[i].group);
    }
    buffer_free(&self->pieces);
    free(self);
    *self_p = NULL;
}
