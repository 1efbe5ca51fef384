// base/arena.h: memory that is released all at once. A zeroed arena is empty and ready for use.
#pragma once
#include "base/memory.h"

typedef struct arena_block arena_block_t;
typedef struct arena_cleanup arena_cleanup_t;
typedef struct {
    arena_block_t *blocks;
    arena_cleanup_t *cleanups;
} arena_t;

// Zeroed room for `count` values of a type.
#define ARENA_NEW(self, type, count) ((type *)arena_zeroed(self, sizeof(type) * (count)))

// Aligned to 16 bytes. SLACK_BYTES past the end may be read, but not written.
RETURNS_MEMORY void *arena_alloc(arena_t *self, size_t size_bytes);
RETURNS_MEMORY void *arena_zeroed(arena_t *self, size_t size_bytes);

// The copy has a terminator after its `size_bytes`.
RETURNS_MEMORY void *arena_copy(arena_t *self, const void *bytes, size_t size_bytes);
RETURNS_MEMORY char *arena_strdup(arena_t *self, const char *text);
RETURNS_MEMORY PRINTF_LIKE(2) char *arena_printf(arena_t *self, const char *format, ...);

// Calls `release(object)` when the arena is next reset or freed, the latest first.
void arena_defer(arena_t *self, void (*release)(void *), void *object);

// Ends every allocation, but keeps the largest block, since fresh pages are slow to touch.
void arena_reset(arena_t *self);
void arena_free(arena_t *self);
