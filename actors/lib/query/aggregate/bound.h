// query/aggregate/bound.h: an aggregation as binding leaves it, for the groups that run it.
#pragma once
#include "query/aggregate/aggregate.h"
#include "query/aggregation.h"

enum { AGGREGATION_CALLS_MAX = 10000 };

typedef struct {
    const ast_t *node;
    const aggregate_t *aggregate;
} aggregation_call_t;

struct aggregation {
    expr_scope_t input;  // as given
    expr_scope_t inner;  // the same, but refusing aggregates: for keys and arguments
    expr_scope_t output; // over group rows
    ast_list_t key_nodes;
    const expr_t **keys;
    aggregation_call_t *calls;
    uint32_t call_count;
    field_t *fields; // of the keys, and then the calls
    type_t schema;
};
