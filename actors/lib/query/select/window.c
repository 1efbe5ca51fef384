// query/select/window.c: sorts all rows by partition and order, and works through each partition.
#include "query/select/window.h"
#include "query/filter.h"
#include "query/select/rewrite.h"
#include "query/select/sort.h"

typedef enum { ROW_NUMBER, RANK, DENSE_RANK, LAG, LEAD, AGGREGATE } function_t;

typedef struct {
    relation_t base;
    function_t function;
    exprs_t inputs; // the partition's keys, the order's, and from `first_argument` on the call's
    uint32_t first_argument;
    ordering_t partitions, order; // the latter starts with the former
    ast_window_t frame;
    int64_t shift;                    // of lag and lead
    const aggregation_t *aggregation; // of the one call, over the inputs
    const type_t *type;
} window_t;

// Rows are counted in sorted order.
typedef struct {
    int64_t first, end;
} stretch_t;

typedef struct {
    const window_t *window;
    task_t task;
    column_t inputs;
    const uint32_t *sorted;
    builder_t *results;
    groups_t *groups;
    stretch_t grouped; // the rows that are in `groups`
    column_t total;    // their aggregate
} pass_t;

static int64_t find_end(const pass_t *self, ordering_t ordering, int64_t first)
{
    int64_t end = first + 1;
    while (end < self->inputs.length &&
           ordering_compare(ordering, &self->inputs, self->sorted[first], self->sorted[end]) == 0)
        end++;
    return end;
}

static int64_t clamp(int128_t row, stretch_t within)
{
    return (int64_t)MAX_OF(MIN_OF(row, within.end), within.first);
}

static stretch_t find_frame(const ast_window_t *frame, stretch_t partition, stretch_t peers,
                            int64_t row)
{
    stretch_t current = frame->frame == AST_FRAME_ROWS ? (stretch_t){row, row + 1} : peers;
    return (stretch_t){clamp((int128_t)current.first + frame->first, partition),
                       clamp((int128_t)current.end + frame->last, partition)};
}

// A frame that only grows at its end costs no more than its new rows.
static bool aggregate_frame(pass_t *self, stretch_t frame, err_t *err)
{
    if (!self->groups || frame.first != self->grouped.first || frame.end < self->grouped.end) {
        groups_destroy(&self->groups);
        self->groups = groups_new(self->window->aggregation);
        self->grouped = (stretch_t){frame.first, frame.first};
    } else if (frame.end == self->grouped.end) {
        return true;
    }
    arena_t *arena = self->task.run.arena;
    arena_reset(arena);
    selection_t added = {self->sorted + self->grouped.end,
                         (uint32_t)(frame.end - self->grouped.end)};
    column_t rows = selection_take(arena, &self->inputs, added);
    self->grouped = frame;
    return groups_update(self->groups, &self->task.run, &rows, err) &&
           groups_finish(self->groups, arena, &self->total, err);
}

static bool append_result(pass_t *self, stretch_t partition, stretch_t peers, int64_t dense_rank,
                          int64_t row, err_t *err)
{
    const window_t *window = self->window;
    if (window->function == AGGREGATE) {
        if (!aggregate_frame(self, find_frame(&window->frame, partition, peers, row), err))
            return false;
        return rows_hold(self->results, self->total.children, err);
    }
    if (window->function == LAG || window->function == LEAD) {
        const column_t *value = &self->inputs.children[window->first_argument],
                       *fallback = value + 1;
        int64_t other = row + window->shift;
        bool is_inside = other >= partition.first && other < partition.end;
        builder_append_rows(self->results, is_inside ? value : fallback,
                            self->sorted[is_inside ? other : row], 1);
        return true;
    }
    int64_t rank = (window->function == RANK ? peers.first : row) - partition.first + 1;
    BUILDER_APPEND(self->results, int32_t,
                   (int32_t)(window->function == DENSE_RANK ? dense_rank : rank));
    return true;
}

static bool append_results(pass_t *self, err_t *err)
{
    stretch_t partition = {0}, peers = {0};
    for (int64_t row = 0, dense_rank = 0; row < self->inputs.length; row++) {
        if (row == partition.end) {
            partition = (stretch_t){row, find_end(self, self->window->partitions, row)};
            dense_rank = 0;
        }
        if (row == peers.end) {
            peers = (stretch_t){row, find_end(self, self->window->order, row)};
            dense_rank++;
        }
        if (!append_result(self, partition, peers, dense_rank, row, err))
            return false;
    }
    return true;
}

static bool feed_with_results(const window_t *self, arena_t *arena, const column_t *rows,
                              consumer_t *consumer, err_t *err)
{
    task_t task = task_make(arena, self->base.session->now_us);
    arena_t scratch = {0};
    pass_t pass = {self, .task = task_make(&scratch, task.run.now_us)};
    if (!exprs_evaluate(self->inputs, &task.run, rows, &pass.inputs, err))
        return false;
    pass.sorted = ordering_find_first(self->order, arena, &pass.inputs, rows->length);
    pass.results = builder_new(self->type);
    bool ok = append_results(&pass, err);
    if (ok) {
        column_t sorted = selection_take(arena, rows, (selection_t){pass.sorted, rows->length});
        column_t results = builder_view(pass.results, arena);
        column_t all =
            rows_side_by_side(arena, self->base.schema, &sorted, &(column_t){.children = &results});
        ok = consumer_feed(consumer, &task, &all, err);
    }
    builder_destroy(&pass.results);
    groups_destroy(&pass.groups);
    arena_free(&scratch);
    return ok;
}

static bool run_window(const relation_t *base, const bool *is_needed, consumer_t *consumer,
                       err_t *err)
{
    const window_t *self = (const window_t *)base;
    bool *is_read = relation_flags(base->input, is_needed);
    exprs_mark_columns(self->inputs, is_read);
    builder_t *held = relation_collect(base->input, is_read, err);
    if (!held)
        return false;
    arena_t arena = {0};
    column_t rows = rows_prune(&arena, builder_view(held, &arena), is_read);
    bool ok = rows.length == 0 || feed_with_results(self, &arena, &rows, consumer, err);
    builder_destroy(&held);
    arena_free(&arena);
    return ok;
}

typedef struct {
    window_t *window;
    const expr_scope_t *scope;
    const expr_t **inputs;
    uint32_t input_count;
} binder_t;

static bool bind_keys(binder_t *self, const ast_window_t *spec, err_t *err)
{
    static const ast_t ascending = {.name = "asc_nulls_first", .text = {"PARTITION BY", 12}};
    uint32_t partition_count = spec->partition_by.count,
             count = partition_count + spec->order_by.count;
    sort_key_t *keys = ARENA_NEW(self->scope->arena, sort_key_t, count);
    for (uint32_t i = 0; i < count; i++) {
        bool is_order = i >= partition_count;
        const ast_t *item = is_order ? spec->order_by.items[i - partition_count] : &ascending;
        const ast_t *node = is_order ? item->arguments.items[0] : spec->partition_by.items[i];
        if (!(self->inputs[i] = expr_bind(self->scope, node, err)) ||
            !sort_key_read(item, i, expr_type(self->inputs[i]), &keys[i], err))
            return false;
    }
    self->window->partitions = (ordering_t){keys, partition_count};
    self->window->order = (ordering_t){keys, count};
    self->window->first_argument = self->input_count = count;
    return true;
}

// Makes the node one of the inputs, unless it is a constant, which aggregates must be able to see.
static bool replace_with_input(void *context, const ast_t *node, const ast_t **replacement,
                               err_t *err)
{
    binder_t *self = context;
    *replacement = node;
    if (node->kind == AST_STAR)
        return true;
    const expr_t *expr = expr_bind(self->scope, node, err);
    if (!expr)
        return false;
    if (!expr_as_constant(expr)) {
        self->inputs[self->input_count] = expr;
        expr = expr_column(self->scope->arena, self->input_count++, expr_type(expr));
    }
    *replacement = rewrite_as_bound(self->scope->arena, node, expr);
    return true;
}

static bool check_frame(ast_window_t frame, err_t *err)
{
    bool has_offset = (frame.first != INT64_MIN && frame.first != 0) ||
                      (frame.last != INT64_MAX && frame.last != 0);
    if (frame.first > frame.last || frame.first == INT64_MAX || frame.last == INT64_MIN)
        return err_set(err, ERR_CONFIG, "[INVALID_WINDOW_SPEC] the frame ends before it starts");
    if (frame.frame == AST_FRAME_RANGE && has_offset)
        return err_set(err, ERR_CONFIG,
                       "[UNSUPPORTED_FEATURE] RANGE takes only UNBOUNDED and CURRENT ROW");
    if (frame.first != INT64_MIN && frame.last == INT64_MAX)
        return err_set(err, ERR_CONFIG,
                       "[UNSUPPORTED_FEATURE] a frame cannot shrink towards UNBOUNDED FOLLOWING; "
                       "reverse the order, and start at UNBOUNDED PRECEDING");
    return true;
}

static bool bind_aggregate(binder_t *self, const ast_t *call, err_t *err)
{
    window_t *window = self->window;
    arena_t *arena = self->scope->arena;
    if (window->frame.frame == AST_FRAME_DEFAULT) // with no order, all of a partition are peers
        window->frame = (ast_window_t){.frame = AST_FRAME_RANGE, .first = INT64_MIN};
    ast_t *copy = arena_copy(arena, call, sizeof *call);
    rewriter_t rewriter = {arena, replace_with_input, self};
    if (!check_frame(window->frame, err) || !rewrite_list(rewriter, &copy->arguments, err) ||
        !rewrite_node(rewriter, &copy->filter, err))
        return false;
    expr_scope_t scope = relation_scope(&window->base);
    scope.schema = exprs_make(arena, self->inputs, self->input_count, NULL).schema;
    scope.qualifiers = NULL;
    aggregation_t *aggregation = aggregation_new(&scope, (ast_list_t){0}, err);
    const expr_t *total = aggregation ? expr_bind(aggregation_scope(aggregation), copy, err) : NULL;
    window->aggregation = aggregation;
    window->type = total ? expr_type(total) : NULL;
    return total != NULL;
}

static bool bind_shift(binder_t *self, ast_list_t arguments, err_t *err)
{
    window_t *window = self->window;
    exprs_t bound;
    if (!exprs_bind(self->scope, arguments, &bound, err))
        return false;
    const column_t *shift = arguments.count > 1 ? expr_as_constant(bound.items[1]) : NULL;
    if (arguments.count > 1 &&
        (!shift || shift->type->kind != TYPE_INT || column_is_null(shift, 0)))
        return err_set(err, ERR_CONFIG,
                       "[DATATYPE_MISMATCH] the offset '%.*s' must be a constant INT",
                       AST_TEXT(arguments.items[1]));
    window->shift = (shift ? column_get(shift, 0).integer : 1) * (window->function == LAG ? -1 : 1);
    window->type = expr_type(bound.items[0]);
    const expr_t *fallback = arguments.count > 2
                                 ? expr_cast(self->scope, bound.items[2], window->type, err)
                                 : expr_null(self->scope->arena, window->type);
    self->inputs[self->input_count++] = bound.items[0];
    self->inputs[self->input_count++] = fallback;
    return fallback != NULL;
}

static bool bind_call(binder_t *self, const ast_t *call, err_t *err)
{
    static const char *const names[AGGREGATE] = {"row_number", "rank", "dense_rank", "lag", "lead"};
    window_t *window = self->window;
    while (window->function < AGGREGATE && strcmp(names[window->function], call->name) != 0)
        window->function++;
    if (window->function == AGGREGATE && ast_is_aggregate(call))
        return bind_aggregate(self, call, err);
    if (window->function == AGGREGATE)
        return err_set(err, ERR_CONFIG,
                       "[UNSUPPORTED_EXPR_FOR_WINDOW] OVER takes an aggregate, row_number, rank, "
                       "dense_rank, lag or lead, and not %s",
                       call->name);
    bool shifts = window->function >= LAG;
    uint32_t count = call->arguments.count;
    if (window->frame.order_by.count == 0 || call->is_distinct || call->filter ||
        (shifts ? count < 1 || count > 3 : count > 0))
        return err_set(err, ERR_CONFIG, "[INVALID_WINDOW_SPEC] write %s(%s) OVER (… ORDER BY …)",
                       call->name, shifts ? "value[, offset[, default]]" : "");
    window->type = type_simple(TYPE_INT);
    return !shifts || bind_shift(self, call->arguments, err);
}

const relation_t *relation_window(const relation_t *input, const expr_scope_t *scope,
                                  const ast_t *over, err_t *err)
{
    const ast_t *call = over->arguments.items[0];
    window_t *self = RELATION_ABOVE(window_t, input, run_window);
    self->frame = *over->window;
    size_t room =
        self->frame.partition_by.count + self->frame.order_by.count + call->arguments.count + 1;
    binder_t binder = {self, scope, .inputs = ARENA_NEW(scope->arena, const expr_t *, room)};
    if (!bind_keys(&binder, over->window, err) || !bind_call(&binder, call, err))
        return NULL;
    self->inputs = exprs_make(scope->arena, binder.inputs, binder.input_count, NULL);
    field_t field = {"", self->type, true};
    relation_add_columns(&self->base, type_struct(scope->arena, &field, 1), NULL);
    return &self->base;
}
