// format/parquet/write/levels.c: derives levels from validity and offsets, with no branch per row.
#include "format/parquet/write/levels.h"
#include "format/parquet/write/pack.h"

enum { PAGE_ENTRIES_MAX = 1 << 19 };

void levels_memory_free(levels_memory_t *self)
{
    for (size_t level = 0; level <= LEVEL_MAX; level++) {
        buffer_free(&self->repetitions[level]);
        buffer_free(&self->definitions[level]);
    }
    buffer_free(&self->valid);
}

static uint16_t *room_for(buffer_t *buffer, size_t count)
{
    return (uint16_t *)(void *)buffer_reserve(buffer, count * sizeof(uint16_t));
}

static uint16_t *fill(uint16_t *levels, size_t count, uint16_t level)
{
    for (size_t i = 0; i < count; i++)
        levels[i] = level;
    return levels;
}

static bool has_no_null(const column_t *column)
{
    return (column->encoding == COLUMN_FLAT ? column : column->children)->null_count == 0;
}

static bool has_only_nulls(const column_t *column)
{
    const column_t *flat = column->encoding == COLUMN_FLAT ? column : column->children;
    return column->length == 0 || flat->null_count == flat->length;
}

// A one for each row that has a value, and a zero after the last row.
static uint16_t *mark_valid(const column_t *chunks, size_t chunk_count, uint16_t *valid)
{
    uint16_t *at = valid;
    for (const column_t *chunk = chunks; chunk < chunks + chunk_count; at += chunk++->length) {
        if (has_no_null(chunk) || has_only_nulls(chunk)) {
            fill(at, chunk->length, has_no_null(chunk));
        } else if (chunk->encoding == COLUMN_FLAT) {
            pack_expand_bits(chunk->validity, chunk->length, at);
        } else {
            for (uint32_t row = 0; row < chunk->length; row++)
                at[row] = !column_is_null(chunk, row);
        }
    }
    *at = 0;
    return valid;
}

static void add_valid(const levels_t *parent, const uint16_t *valid, uint16_t *restrict sums)
{
    const uint16_t *definitions = parent->definitions;
    if (!definitions) {
        for (size_t i = 0; i < parent->count; i++)
            sums[i] = parent->uniform_definition + valid[i];
    } else if (parent->max_repetition == 0) {
        for (size_t i = 0; i < parent->count; i++)
            sums[i] = definitions[i] + valid[i];
    } else {
        for (size_t i = 0; i < parent->count; i++) {
            bool is_row = definitions[i] >= parent->row_definition;
            sums[i] = definitions[i] + (is_row & *valid);
            valid += is_row;
        }
    }
}

levels_t levels_of_optional(const levels_t *parent, const column_t *chunks, size_t chunk_count,
                            levels_memory_t *memory)
{
    levels_t self = *parent;
    self.max_definition++;
    WEIR_ASSERT(self.max_definition <= LEVEL_MAX);
    bool no_null = true, only_nulls = true;
    for (size_t i = 0; i < chunk_count; i++) {
        no_null &= has_no_null(&chunks[i]);
        only_nulls &= has_only_nulls(&chunks[i]);
    }
    if (only_nulls)
        return self;
    if (no_null && !parent->definitions) {
        self.uniform_definition++;
        return self;
    }

    uint16_t *definitions = room_for(&memory->definitions[self.max_definition], self.count);
    if (no_null) {
        for (size_t i = 0; i < self.count; i++)
            definitions[i] =
                parent->definitions[i] + (parent->definitions[i] == parent->max_definition);
    } else {
        uint16_t *valid = room_for(&memory->valid, self.count);
        add_valid(parent, mark_valid(chunks, chunk_count, valid), definitions);
    }
    self.definitions = definitions;
    return self;
}

levels_t levels_of_elements(const levels_t *list, const column_t *chunks, size_t chunk_count,
                            levels_memory_t *memory)
{
    const levels_t above = *list;
    levels_t self = {.max_repetition = above.max_repetition + 1,
                     .max_definition = above.max_definition + 1,
                     .row_definition = above.max_definition + 1};
    WEIR_ASSERT(self.max_definition <= LEVEL_MAX);
    size_t most = above.count;
    for (size_t i = 0; i < chunk_count; i++)
        most += chunks[i].children->length;

    // All entries start as later elements, so that only each list's first one needs writing.
    uint16_t *repetitions =
        fill(room_for(&memory->repetitions[self.max_repetition], most), most, self.max_repetition);
    uint16_t *definitions =
        fill(room_for(&memory->definitions[self.max_definition], most), most, self.max_definition);
    const uint32_t *offset = NULL, *last_offset = NULL;
    for (size_t i = 0; i < above.count; i++) {
        uint16_t definition = above.definitions ? above.definitions[i] : above.uniform_definition;
        uint32_t length = 0;
        if (definition >= above.row_definition) {
            for (; UNLIKELY(offset == last_offset); chunks++) {
                offset = chunks->offsets;
                last_offset = offset + chunks->length;
            }
            length = offset[1] - offset[0];
            offset++;
        }
        repetitions[self.count] = above.repetitions ? above.repetitions[i] : 0;
        definitions[self.count] = definition + (length > 0);
        self.count += length + (length == 0);
    }
    self.repetitions = repetitions;
    self.definitions = definitions;
    return self;
}

// For at most UINT16_MAX entries, as narrow sums vectorise best.
static size_t count_values(const levels_t *self, size_t first, size_t count)
{
    if (!self->definitions)
        return self->uniform_definition == self->max_definition ? count : 0;
    uint16_t values = 0;
    for (size_t i = first; i < first + count; i++)
        values += self->definitions[i] == self->max_definition;
    return values;
}

size_t levels_page_end(const levels_t *self, size_t first, size_t *value_count)
{
    size_t end = first, found = 0, limit = MIN_OF(self->count, first + PAGE_ENTRIES_MAX);
    while (end < limit && found < *value_count) {
        size_t step = MIN_OF(MIN_OF(limit - end, *value_count - found), UINT16_MAX);
        found += count_values(self, end, step);
        end += step;
    }
    for (; self->repetitions && end < self->count && self->repetitions[end] > 0; end++)
        found += count_values(self, end, 1);
    *value_count = found;
    return end;
}

static void print_sized(const uint16_t *levels, uint16_t uniform, uint16_t max, size_t first,
                        size_t end, buffer_t *out)
{
    if (max == 0)
        return;
    uint32_t size_bytes;
    size_t size_at = out->size;
    buffer_extend(out, sizeof size_bytes);
    if (levels)
        pack_hybrid(levels + first, end - first, pack_width(max), out);
    else
        pack_run(uniform, end - first, pack_width(max), out);
    size_bytes = (uint32_t)(out->size - size_at - sizeof size_bytes);
    memcpy(out->data + size_at, &size_bytes, sizeof size_bytes);
}

void levels_print(const levels_t *self, size_t first, size_t end, buffer_t *out)
{
    print_sized(self->repetitions, 0, self->max_repetition, first, end, out);
    print_sized(self->definitions, self->uniform_definition, self->max_definition, first, end, out);
}
