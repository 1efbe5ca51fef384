// format/parquet/write/group.c: walks a row group's nested columns down to their leaves.
#include "format/parquet/write/group.h"
#include "format/parquet/write/leaf.h"

struct parquet_encoder {
    leaf_writer_t *leaves;
    levels_memory_t levels;
    arena_t arena; // for one top-level field
    size_t last_row_count, last_size_bytes;

    // The group at hand.
    parquet_group_t *group;
    size_t chunk_count;
};

parquet_encoder_t *parquet_encoder_new(parquet_compression_t compression)
{
    parquet_encoder_t *self = NEW(parquet_encoder_t, 1);
    self->leaves = leaf_writer_new(compression);
    return self;
}

void parquet_encoder_destroy(parquet_encoder_t **self_p)
{
    parquet_encoder_t *self = *self_p;
    if (!self)
        return;
    leaf_writer_destroy(&self->leaves);
    levels_memory_free(&self->levels);
    arena_free(&self->arena);
    free(self);
    *self_p = NULL;
}

// A field of a struct, or the elements of a flat list. The field of a constant or a dictionary is
// one too, so nothing is copied for each row.
static column_t child_of(const column_t *parent, uint32_t index, arena_t *arena)
{
    if (parent->encoding == COLUMN_FLAT)
        return parent->children[index];
    column_t *stored = arena_alloc(arena, sizeof *stored);
    *stored = parent->children->children[index];
    if (stored->encoding != COLUMN_FLAT)
        *stored = column_flatten(arena, stored);
    column_t child = *parent;
    child.type = stored->type;
    child.children = stored;
    return child;
}

// The same lists with offsets of their own. The validity is not kept.
static column_t with_offsets(const column_t *lists, arena_t *arena)
{
    if (lists->encoding == COLUMN_FLAT)
        return *lists;
    const column_t *elements = lists->children->children;
    if (elements->length > 0)
        return column_flatten(arena, lists);
    return (column_t){.type = lists->type,
                      .length = lists->length,
                      .offsets = ARENA_NEW(arena, uint32_t, (size_t)lists->length + 1),
                      .children = elements};
}

// Overwrites `chunks`.
static void encode_field(parquet_encoder_t *self, const field_t *field, levels_t levels,
                         column_t *chunks)
{
    const type_t *type = field->type;
    if (field->nullable)
        levels = levels_of_optional(&levels, chunks, self->chunk_count, &self->levels);
    if (!type_is_nested(type)) {
        leaf_writer_run(self->leaves, type, &levels, chunks, self->chunk_count, self->group);
        return;
    }
    if (type_is_list(type)) {
        for (size_t i = 0; i < self->chunk_count; i++)
            chunks[i] = with_offsets(&chunks[i], &self->arena);
        levels = levels_of_elements(&levels, chunks, self->chunk_count, &self->levels);
    }
    column_t *children = ARENA_NEW(&self->arena, column_t, self->chunk_count);
    for (uint32_t index = 0; index < type->field_count; index++) {
        for (size_t i = 0; i < self->chunk_count; i++)
            children[i] = child_of(&chunks[i], index, &self->arena);
        encode_field(self, &type->fields[index], levels, children);
    }
}

// A little more than the last group suggests, so that the bytes are seldom moved as they grow.
static size_t likely_size_bytes(const parquet_encoder_t *self, size_t row_count)
{
    if (self->last_row_count == 0)
        return 0;
    size_t scaled = self->last_size_bytes * row_count / self->last_row_count;
    return MIN_OF(scaled, 2 * self->last_size_bytes) / 16 * 17;
}

parquet_group_t *parquet_encode(parquet_encoder_t *self, const type_t *schema,
                                const column_t *chunks, size_t chunk_count)
{
    parquet_group_t *group = self->group = NEW(parquet_group_t, 1);
    self->chunk_count = chunk_count;
    for (size_t i = 0; i < chunk_count; i++)
        group->row_count += chunks[i].length;
    buffer_reserve(&group->bytes, likely_size_bytes(self, group->row_count));

    for (uint32_t index = 0; group->row_count > 0 && index < schema->field_count; index++) {
        arena_reset(&self->arena);
        column_t *columns = ARENA_NEW(&self->arena, column_t, chunk_count);
        for (size_t i = 0; i < chunk_count; i++)
            columns[i] = chunks[i].children[index];
        encode_field(self, &schema->fields[index], (levels_t){.count = group->row_count}, columns);
    }
    self->last_row_count = group->row_count;
    self->last_size_bytes = group->bytes.size;
    return group;
}

span_t parquet_group_bytes(const parquet_group_t *self)
{
    return buffer_span(&self->bytes);
}

void parquet_group_destroy(parquet_group_t **self_p)
{
    parquet_group_t *self = *self_p;
    if (!self)
        return;
    buffer_free(&self->bytes);
    buffer_free(&self->columns);
    arena_free(&self->arena);
    free(self);
    *self_p = NULL;
}
