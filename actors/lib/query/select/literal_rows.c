// query/select/literal_rows.c: rows that come from the query's own text: VALUES and range().
#include "base/cpu.h"
#include "column/ddl.h"
#include "expr/coerce.h"
#include "query/select/relation.h"

enum { RANGE_PIECE_ROWS = 16384 };

static const type_t no_columns = {.kind = TYPE_STRUCT};
static const column_t one_row = {&no_columns, .length = 1};

static bool run_one_row(const relation_t *self, const bool *is_needed, consumer_t *consumer,
                        err_t *err)
{
    (void)is_needed;
    return flow_rows(&one_row, consumer, self->session->now_us, err);
}

const relation_t *relation_one_row(const session_t *session)
{
    relation_t *self = ARENA_NEW(session->arena, relation_t, 1);
    *self = (relation_t){run_one_row, session, .schema = &no_columns};
    return self;
}

typedef struct {
    relation_t base;
    int64_t start, step;
    int128_t count;
} range_t;

typedef struct {
    source_t base;
    const range_t *range;
    int128_t next;
    int128_t *claimed; // for each thread, the position of its piece
} counter_t;

static bool claim_numbers(source_t *base, uint32_t thread, bool *has_piece, err_t *err)
{
    (void)err;
    counter_t *self = (counter_t *)base;
    *has_piece = self->next < self->range->count;
    self->claimed[thread] = self->next;
    self->next += RANGE_PIECE_ROWS;
    return true;
}

static bool read_numbers(source_t *base, task_t *task, column_t *rows, err_t *err)
{
    (void)err;
    const counter_t *self = (const counter_t *)base;
    const range_t *range = self->range;
    int128_t first = self->claimed[task->thread];
    uint32_t count = (uint32_t)MIN_OF(range->count - first, RANGE_PIECE_ROWS);
    int64_t *values = arena_alloc(task->run.arena, count * sizeof *values);
    for (uint32_t i = 0; i < count; i++)
        values[i] = (int64_t)(range->start + (first + i) * range->step);
    column_t *ids = ARENA_NEW(task->run.arena, column_t, 1);
    *ids = (column_t){type_simple(TYPE_LONG), .length = count, .values = values};
    *rows = (column_t){range->base.schema, .length = count, .children = ids};
    return true;
}

static bool run_range(const relation_t *self, const bool *is_needed, consumer_t *consumer,
                      err_t *err)
{
    (void)is_needed;
    counter_t counter = {{claim_numbers, read_numbers},
                         (const range_t *)self,
                         .claimed = ARENA_NEW(self->session->arena, int128_t, cpu_count())};
    return flow_run(&counter.base, consumer, self->session->now_us, err);
}

const relation_t *relation_range(const session_t *session, int64_t start, int64_t end, int64_t step)
{
    field_t id = {"id", type_simple(TYPE_LONG), false};
    range_t *self = ARENA_NEW(session->arena, range_t, 1);
    int128_t count = ((int128_t)end - start + step - (step > 0 ? 1 : -1)) / step;
    *self = (range_t){
        {run_range, session, .schema = type_struct(session->arena, &id, 1)}, start, step, count};
    return &self->base;
}

typedef struct {
    relation_t base;
    exprs_t *rows;
    uint32_t row_count;
} values_t;

static bool run_values(const relation_t *base, const bool *is_needed, consumer_t *consumer,
                       err_t *err)
{
    (void)is_needed;
    const values_t *self = (const values_t *)base;
    arena_t arena = {0};
    task_t task = task_make(&arena, base->session->now_us);
    builder_t *held = builder_new(base->schema);
    bool ok = true;
    for (uint32_t i = 0; ok && i < self->row_count; i++, arena_reset(&arena)) {
        column_t row;
        ok = exprs_evaluate(self->rows[i], &task.run, &one_row, &row, err) &&
             rows_hold(held, &row, err);
    }
    if (ok) {
        column_t rows = builder_view(held, &arena);
        ok = consumer_feed(consumer, &task, &rows, err);
    }
    builder_destroy(&held);
    arena_free(&arena);
    return ok;
}

static ast_list_t cells_of(const ast_t **row)
{
    bool is_tuple = (*row)->kind == AST_CALL && strcmp((*row)->name, "struct") == 0;
    return is_tuple ? (*row)->arguments : (ast_list_t){row, 1};
}

// Gives all values of a column their common type.
static bool unify_column(const expr_scope_t *scope, values_t *self, uint32_t column, field_t *field,
                         err_t *err)
{
    *field =
        (field_t){arena_printf(scope->arena, "col%u", column + 1), type_simple(TYPE_VOID), true};
    for (uint32_t i = 0; i < self->row_count; i++) {
        const type_t *type = expr_type(self->rows[i].items[column]);
        const type_t *common = coerce_common(scope->arena, field->type, type);
        if (!common)
            return err_set(err, ERR_CONFIG,
                           "[INVALID_INLINE_TABLE] column %u of VALUES holds both %s and %s",
                           column + 1, ddl_type_string(scope->arena, field->type),
                           ddl_type_string(scope->arena, type));
        field->type = common;
    }
    for (uint32_t i = 0; i < self->row_count; i++) {
        const expr_t **cell = &self->rows[i].items[column];
        if (!(*cell = expr_cast(scope, *cell, field->type, err)))
            return false;
    }
    return true;
}

const relation_t *relation_values(const session_t *session, ast_list_t rows, err_t *err)
{
    values_t *self = RELATION_ABOVE(values_t, relation_one_row(session), run_values);
    expr_scope_t scope = relation_scope(&self->base);
    self->rows = ARENA_NEW(session->arena, exprs_t, rows.count);
    self->row_count = rows.count;
    uint32_t width = cells_of(rows.items).count;
    for (uint32_t i = 0; i < rows.count; i++) {
        ast_list_t cells = cells_of(&rows.items[i]);
        if (cells.count != width) {
            err_write(err, ERR_CONFIG,
                      "[INVALID_INLINE_TABLE] row %u of VALUES has %u values, and the first has %u",
                      i + 1, cells.count, width);
            return NULL;
        }
        if (!exprs_bind(&scope, cells, &self->rows[i], err))
            return NULL;
    }
    field_t *fields = ARENA_NEW(session->arena, field_t, width);
    for (uint32_t i = 0; i < width; i++) {
        if (!unify_column(&scope, self, i, &fields[i], err))
            return NULL;
    }
    self->base.schema = type_struct(session->arena, fields, width);
    for (uint32_t i = 0; i < rows.count; i++)
        self->rows[i].schema = self->base.schema;
    return &self->base;
}
