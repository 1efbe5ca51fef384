// source/file/state.c: stores how far each file has been read.
#include "source/file/state.h"
#include "wire/packed.h"

#include <inttypes.h>
#include <stdio.h>
#include <xxhash.h>

typedef struct {
    char text[40];
} file_key_t;

// A path may be longer than LMDB lets a key be.
static file_key_t file_key(const char *path)
{
    XXH128_hash_t hash = XXH3_128bits(path, strlen(path));
    file_key_t key;
    snprintf(key.text, sizeof key.text, "file/%016" PRIx64 "%016" PRIx64, hash.high64, hash.low64);
    return key;
}

bool file_state_load(checkpoint_t *checkpoint, const char *path, buffer_t *scratch,
                     file_state_t *state, err_t *err)
{
    *state = (file_state_t){0};
    file_key_t key = file_key(path);
    if (!checkpoint_get(checkpoint, key.text, scratch, err))
        return false;
    if (scratch->size == 0)
        return true;
    msgpack_unpacked unpacked;
    bool ok = packed_read(buffer_span(scratch), &unpacked);
    packed_items_t items = packed_items(&unpacked.data, &ok);
    packed_take_bytes(&items);
    state->seen.size_bytes = (int64_t)packed_take_number(&items);
    state->seen.modified_ns = (int64_t)packed_take_number(&items);
    state->read.offset = (int64_t)packed_take_number(&items);
    state->read.fingerprint = packed_take_number(&items);
    state->read.digest = packed_take_number(&items);
    state->is_closed = packed_take_number(&items) != 0;
    state->verdict = (file_verdict_t)packed_take_number(&items);
    state->options_hash = packed_take_number(&items);
    msgpack_unpacked_destroy(&unpacked);
    return ok || checkpoint_damaged(checkpoint, key.text, err);
}

void file_state_store(const file_state_t *self, const char *path, buffer_t *scratch,
                      changes_t *changes)
{
    uint64_t numbers[] = {
        (uint64_t)self->seen.size_bytes,
        (uint64_t)self->seen.modified_ns,
        (uint64_t)self->read.offset,
        self->read.fingerprint,
        self->read.digest,
        self->is_closed,
        self->verdict,
        self->options_hash,
    };
    scratch->size = 0;
    msgpack_packer packer = packed_writer(scratch);
    msgpack_pack_array(&packer, 1 + COUNT_OF(numbers));
    packed_write_text(&packer, path);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        msgpack_pack_uint64(&packer, numbers[i]);
    changes_put(changes, file_key(path).text, buffer_span(scratch));
}

bool file_state_equal(const file_state_t *self, const file_state_t *other)
{
    return !file_has_changed(self, other->seen) && self->read.offset == other->read.offset &&
           self->read.digest == other->read.digest && self->verdict == other->verdict &&
           self->options_hash == other->options_hash;
}
