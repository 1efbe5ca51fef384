// expr/registry.c: finds functions by name.
#include "expr/registry.h"
#include "base/suggest.h"

#define FAMILY(table, heading) extern const function_t table[];
#include "expr/families.h"
#undef FAMILY

const registry_family_t registry_families[] = {
#define FAMILY(table, heading) {table, heading},
#include "expr/families.h"
#undef FAMILY
    {0},
};

// Takes the first of several names; the result is empty if there is none.
static span_t take_name(const char **names)
{
    span_t name = {*names, strcspn(*names, " ")};
    *names += name.size + (name.data[name.size] == ' ');
    return name;
}

uint32_t registry_find(const char *name, const function_t *found[REGISTRY_OVERLOADS_MAX])
{
    uint32_t count = 0;
    size_t size = strlen(name);
    for (const registry_family_t *family = registry_families; family->functions; family++) {
        for (const function_t *function = family->functions; function->names; function++) {
            for (const char *names = function->names; *names;) {
                span_t candidate = take_name(&names);
                if (candidate.size != size || memcmp(candidate.data, name, size) != 0)
                    continue;
                WEIR_ASSERT(count < REGISTRY_OVERLOADS_MAX);
                found[count++] = function;
            }
        }
    }
    return count;
}

const char *registry_suggest(arena_t *arena, const char *name)
{
    suggest_t nearest = {.word = name};
    for (const registry_family_t *family = registry_families; family->functions; family++) {
        for (const function_t *function = family->functions; function->names; function++) {
            for (const char *names = function->names; function->help && *names;) {
                span_t candidate = take_name(&names);
                suggest_offer(&nearest, arena_copy(arena, candidate.data, candidate.size));
            }
        }
    }
    return nearest.best;
}
