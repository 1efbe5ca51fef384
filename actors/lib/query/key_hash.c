// query/key_hash.c: hashes rows of keys, with loops of their own for the common types.
#include "query/key_hash.h"
#include "column/value.h"
#include "query/integers.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

static void hash_column(arena_t *arena, const column_t *key, uint64_t *restrict hashes)
{
    const uint64_t null_word = UINT64_C(0xA0761D6478BD642F);
#define HASH(word)                                                                                 \
    for (uint32_t row = 0; row < key->length; row++) {                                             \
        bool is_null = key->validity && !bits_get(key->validity, row);                             \
        hashes[row] = key_hash_mix(hashes[row]) + (is_null ? null_word : (uint64_t)(word));        \
    }
    if (integers_can_hold(key->type)) {
        const int64_t *values = integers_from_column(arena, key);
        HASH(values[row])
    } else if (type_is_bytes(key->type)) {
        HASH(XXH3_64bits(column_bytes(key, row).data, column_bytes(key, row).size))
    } else {
        HASH(value_hash(key, row, 0))
    }
#undef HASH
}

const uint64_t *key_hash_rows(arena_t *arena, const column_t *keys)
{
    uint64_t *hashes = ARENA_NEW(arena, uint64_t, keys->length);
    for (uint32_t i = 0; i < keys->type->field_count; i++)
        hash_column(arena, &keys->children[i], hashes);
    return hashes;
}
