// query/select/sort.h: ORDER BY.
#pragma once
#include "query/select/relation.h"

typedef struct {
    uint32_t column;
    bool descends, has_nulls_first;
} sort_key_t;

typedef struct {
    const sort_key_t *keys;
    uint32_t count;
} ordering_t;

// The key that an item of ORDER BY, such as desc_nulls_last(x), asks for on a column of this type.
MUST_USE bool sort_key_read(const ast_t *item, uint32_t column, const type_t *type, sort_key_t *key,
                            err_t *err);

int ordering_compare(ordering_t self, const column_t *rows, uint32_t left, uint32_t right);

// The positions of the first `count` rows in this order, of which there must be as many. Rows that
// tie keep their order.
uint32_t *ordering_find_first(ordering_t self, arena_t *arena, const column_t *rows,
                              uint32_t count);

// Gives only the first `limit` rows, and then needs memory for little more than those.
const relation_t *relation_sort(const relation_t *input, ordering_t ordering, int64_t limit);
