// tests/unit/unit.h: cmocka, and a seeded random source for property tests.
#pragma once
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>

// The seed is fixed, so that no run is flaky; WEIR_SEED tries another.
static inline uint64_t unit_seed(void)
{
    const char *given = getenv("WEIR_SEED");
    uint64_t seed = given ? strtoull(given, NULL, 10) : 1;
    printf("# WEIR_SEED=%llu\n", (unsigned long long)seed);
    return seed;
}

// SplitMix64.
static inline uint64_t unit_random(uint64_t *state)
{
    uint64_t z = *state += 0x9E3779B97F4A7C15u;
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9u;
    z = (z ^ (z >> 27)) * 0x94D049BB133111EBu;
    return z ^ (z >> 31);
}

static inline uint32_t unit_below(uint64_t *state, uint32_t bound)
{
    return (uint32_t)(unit_random(state) % bound);
}
