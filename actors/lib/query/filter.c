// query/filter.c: keeps the rows for which a condition is true.
#include "query/filter.h"

static bool is_true_at(const column_t *flat, uint32_t row)
{
    return bits_get(flat->values, row) && (!flat->validity || bits_get(flat->validity, row));
}

static uint32_t list_true_rows(const column_t *flat, uint32_t *rows)
{
    uint32_t count = 0;
    for (uint32_t first = 0; first < flat->length; first += 64) {
        uint64_t word = ((const uint64_t *)flat->values)[first / 64];
        if (flat->validity)
            word &= ((const uint64_t *)(const void *)flat->validity)[first / 64];
        if (flat->length - first < 64)
            word &= ((uint64_t)1 << (flat->length - first)) - 1;
        for (; word; word &= word - 1)
            rows[count++] = first + (uint32_t)__builtin_ctzll(word);
    }
    return count;
}

bool filter_select(const expr_t *condition, expr_run_t *run, const column_t *rows,
                   selection_t *kept, err_t *err)
{
    column_t verdicts;
    if (!expr_evaluate(condition, run, rows, &verdicts, err))
        return false;
    uint32_t *positions = arena_alloc(run->arena, rows->length * sizeof *positions);
    *kept = (selection_t){.rows = positions};
    if (verdicts.encoding == COLUMN_FLAT) {
        kept->count = list_true_rows(&verdicts, positions);
        return true;
    }
    for (uint32_t row = 0; row < rows->length; row++) {
        uint32_t at = row;
        const column_t *flat = column_resolve(&verdicts, &at);
        positions[kept->count] = row;
        kept->count += is_true_at(flat, at);
    }
    return true;
}

const uint32_t *selection_compose(arena_t *arena, const uint32_t *earlier, selection_t later)
{
    if (!earlier)
        return later.rows;
    uint32_t *rows = arena_alloc(arena, later.count * sizeof *rows);
    for (uint32_t i = 0; i < later.count; i++)
        rows[i] = earlier[later.rows[i]];
    return rows;
}

column_t selection_take(arena_t *arena, const column_t *rows, selection_t selection)
{
    column_t taken = *rows;
    taken.length = selection.count;
    if (rows->encoding == COLUMN_CONSTANT)
        return taken;
    if (rows->encoding == COLUMN_DICTIONARY && rows->children->length <= selection.count) {
        taken.values = selection_compose(arena, rows->values, selection);
        return taken;
    }
    if (rows->encoding != COLUMN_FLAT || rows->type->kind != TYPE_STRUCT || rows->validity)
        return column_take(arena, rows, selection.rows, selection.count);
    column_t *children = ARENA_NEW(arena, column_t, rows->type->field_count);
    for (uint32_t i = 0; i < rows->type->field_count; i++)
        children[i] = selection_take(arena, &rows->children[i], selection);
    taken.children = children;
    return taken;
}

bool filter_rows(const expr_t *condition, expr_run_t *run, const column_t *rows, column_t *result,
                 err_t *err)
{
    selection_t kept;
    if (!filter_select(condition, run, rows, &kept, err))
        return false;
    *result = kept.count == rows->length ? *rows : selection_take(run->arena, rows, kept);
    return true;
}
