// delta/file_set.c: an open-addressed table of 128-bit hashes, which stand for the files.
#include "delta/file_set.h"
#include "delta/action.h"
#include "delta/uri.h"

#include <xxhash.h>

enum { FIRST_CAPACITY = 1024 };

static uint128_t identify(delta_file_set_t *self, const column_t *files, uint32_t row)
{
    buffer_t *key = &self->key;
    key->size = 0;
    // Writers differ in which characters they escape.
    delta_uri_decode(column_bytes(&files->children[DELTA_FILE_PATH], row), key);
    const column_t *vectors = &files->children[DELTA_FILE_VECTOR];
    if (!column_is_null(vectors, row)) {
        for (int field = DELTA_VECTOR_STORAGE; field <= DELTA_VECTOR_PATH; field++) {
            span_t text = column_bytes(&vectors->children[field], row);
            buffer_append_byte(key, '\0');
            buffer_append(key, text.data, text.size);
        }
        const column_t *offsets = &vectors->children[DELTA_VECTOR_OFFSET];
        if (!column_is_null(offsets, row))
            buffer_printf(key, "@%d", (int)column_get(offsets, row).integer);
    }
    XXH128_hash_t hash = XXH3_128bits(key->data, key->size);
    return (uint128_t)(hash.high64 | 1) << 64 | hash.low64;
}

static uint128_t *find_slot(const delta_file_set_t *self, uint128_t hash)
{
    size_t mask = self->capacity - 1, at = (size_t)hash & mask;
    while (self->slots[at] != 0 && self->slots[at] != hash)
        at = (at + 1) & mask;
    return &self->slots[at];
}

static void grow(delta_file_set_t *self)
{
    delta_file_set_t old = *self;
    self->capacity = MAX_OF(old.capacity * 2, FIRST_CAPACITY);
    self->slots = NEW(uint128_t, self->capacity);
    for (size_t i = 0; i < old.capacity; i++) {
        if (old.slots[i] != 0)
            *find_slot(self, old.slots[i]) = old.slots[i];
    }
    free(old.slots);
}

bool delta_file_set_insert(delta_file_set_t *self, const column_t *files, uint32_t row)
{
    if (self->count >= self->capacity / 5 * 4)
        grow(self);
    uint128_t hash = identify(self, files, row), *slot = find_slot(self, hash);
    if (*slot != 0)
        return false;
    *slot = hash;
    self->count++;
    return true;
}

bool delta_file_set_contains(delta_file_set_t *self, const column_t *files, uint32_t row)
{
    return self->count > 0 && *find_slot(self, identify(self, files, row)) != 0;
}

void delta_file_set_free(delta_file_set_t *self)
{
    free(self->slots);
    buffer_free(&self->key);
    *self = (delta_file_set_t){0};
}
