// base/memory.h: allocation that never returns NULL. Running out ends the process, and the
// supervisor restarts it. Release with free().
#pragma once
#include "base/base.h"

#include <stdlib.h>

#define RETURNS_MEMORY __attribute__((returns_nonnull, warn_unused_result))

// Zeroed room for `count` values of a type.
#define NEW(type, count) ((type *)memory_zeroed(count, sizeof(type)))

RETURNS_MEMORY void *memory_alloc(size_t size_bytes);
RETURNS_MEMORY void *memory_zeroed(size_t count, size_t size_bytes);
RETURNS_MEMORY void *memory_resize(void *memory, size_t size_bytes);
RETURNS_MEMORY char *memory_strdup(const char *text);
RETURNS_MEMORY PRINTF_LIKE(1) char *memory_printf(const char *format, ...);

// For a large table that is touched at random, and has not been yet: it will take far fewer faults.
void memory_prefer_huge_pages(void *memory, size_t size_bytes);
