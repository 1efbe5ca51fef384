// expr/registry.h: all the functions, by family and by name.
#pragma once
#include "expr/function.h"

typedef struct {
    const function_t *functions;
    const char *heading;
} registry_family_t;

// Ends with a zeroed row.
extern const registry_family_t registry_families[];

// Fills `found` with the overloads of a name in lower case, and returns how many there are.
enum { REGISTRY_OVERLOADS_MAX = 32 };
uint32_t registry_find(const char *name, const function_t *found[REGISTRY_OVERLOADS_MAX]);

// The documented name that `name` most likely meant, or NULL.
const char *registry_suggest(arena_t *arena, const char *name);
