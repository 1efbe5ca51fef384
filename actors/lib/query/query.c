// query/query.c: parses and binds a query, and hands its rows over in order.
#include "query/query.h"
#include "base/clock.h"
#include "query/select/bind.h"

struct query {
    arena_t arena;
    session_t session;
    const relation_t *relation;
};

query_t *query_open(const char *sql, const query_settings_t *settings, err_t *err)
{
    query_t *self = NEW(query_t, 1);
    self->session = (session_t){&self->arena, *settings, clock_wall_ms() * 1000};
    const ast_query_t *tree = ast_parse_query(&self->arena, sql, err);
    if (tree)
        self->relation = bind_query(&(tables_t){.session = &self->session}, tree, NULL, err);
    if (!self->relation)
        query_destroy(&self);
    return self;
}

void query_destroy(query_t **self_p)
{
    if (*self_p)
        arena_free(&(*self_p)->arena);
    free(*self_p);
    *self_p = NULL;
}

const type_t *query_schema(const query_t *self)
{
    return self->relation->schema;
}

typedef struct {
    consumer_t base;
    query_receiver_t *receive;
    void *context;
} outlet_t;

static bool hand_over(consumer_t *base, task_t *task, const column_t *rows, err_t *err)
{
    outlet_t *self = (outlet_t *)base;
    return !task_await_turn(task) || self->receive(self->context, rows, err);
}

bool query_run(query_t *self, query_receiver_t *receive, void *context, err_t *err)
{
    outlet_t outlet = {{.take = hand_over}, receive, context};
    return relation_run(self->relation, NULL, &outlet.base, err);
}
