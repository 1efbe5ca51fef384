// tests/unit/test_link.c: a hub and an inlet over a pretend network, with crashes and reconnects.
#include "base/memory.h"
#include "runtime/hub.h"
#include "source/history.h"
#include "unit.h"

enum { BATCHES = 12, CHUNK_BYTES = 1000, WINDOW_BYTES = 2500 };

// What survives a crash is marked as durable.
typedef struct {
    uint64_t seed;
    queue_t to_consumer, to_producer;
    uint32_t connection;

    hub_t *hub;
    outlet_t *outlet;
    uint64_t next_chunk;
    uint64_t hashes[BATCHES + 1]; // durable, as are the next two
    uint64_t sizes[BATCHES];
    uint64_t batch_count;
    uint64_t size; // of the batch that is being sent

    inlet_t *inlet;
    uint64_t taken_rows;
    position_t committed; // durable, as is the next
    uint64_t committed_rows;
} world_t;

static void send_to_producer(void *context, const message_t *message)
{
    queue_push(&((world_t *)context)->to_producer, message);
}

static void send_to_consumer(void *context, span_t route, const message_t *message)
{
    world_t *self = context;
    if (route.size == sizeof self->connection && !memcmp(route.data, &self->connection, route.size))
        queue_push(&self->to_consumer, message);
}

// What was sent may still arrive, or be lost.
static void reconnect(world_t *self)
{
    if (unit_below(&self->seed, 2))
        queue_clear(&self->to_consumer);
    if (unit_below(&self->seed, 2))
        queue_clear(&self->to_producer);
    self->connection++;
    queue_push(&self->to_consumer, &(message_t){.kind = MESSAGE_KNOCK});
}

static void restart_producer(world_t *self)
{
    hub_destroy(&self->hub);
    self->hub = hub_new(unit_random(&self->seed) / 4 + 1, send_to_consumer, self);
    self->outlet = hub_add_outlet(self->hub, "sink");
    hub_open(self->hub, "stream");
    reconnect(self);
}

static void restart_consumer(world_t *self)
{
    inlet_destroy(&self->inlet);
    self->inlet = inlet_new("sink", send_to_producer, self);
    queue_clear(&self->to_consumer);
    queue_clear(&self->to_producer);
    reconnect(self);
}

static void step_producer(world_t *self)
{
    outlet_t *outlet = self->outlet;
    uint64_t batch = outlet->position.batch;
    err_t err;
    if (outlet->state == OUTLET_ASKED) {
        assert_true(history_admits((history_t){.batch_count = self->batch_count}, outlet->position,
                                   self->hashes[batch], &err));
        outlet_welcome(outlet);
    }
    outlet_close(outlet);
    assert_true(outlet->committed <= self->committed.batch);
    if (outlet->state != OUTLET_OPEN || outlet->backlog.count > 0 || outlet->outcome)
        return;
    if (batch == BATCHES) {
        outlet_finish(outlet, OUTCOME_FINISHED);
    } else if (!outlet->in_batch) {
        // A batch that never ended is planned anew, and may come out differently.
        self->size = batch < self->batch_count ? self->sizes[batch] : unit_below(&self->seed, 6);
        self->next_chunk = 0;
        outlet_begin(outlet, 1);
    } else if (self->next_chunk++ < self->size) {
        frame_t *chunk = frame_new(CHUNK_BYTES);
        outlet_chunk(outlet, chunk, 1);
        frame_destroy(&chunk);
    } else {
        if (batch == self->batch_count) {
            self->sizes[self->batch_count++] = self->size;
            self->hashes[batch + 1] = history_chain(
                self->hashes[batch], (span_t){(char *)&self->size, sizeof self->size});
        }
        outlet_end(outlet, self->hashes[batch + 1], NULL);
    }
}

static void step_consumer(world_t *self)
{
    inlet_t *inlet = self->inlet;
    if (inlet->state == INLET_INVITED)
        inlet_hello(inlet, self->committed, WINDOW_BYTES);
    assert_true(inlet->queue.cost_bytes < WINDOW_BYTES + CHUNK_BYTES + 256);
    if (inlet->queue.count == 0) {
        if (inlet->outcome == OUTCOME_FINISHED)
            inlet_leave(inlet, OUTCOME_FINISHED);
        return;
    }
    message_t message = inlet_take(inlet);
    assert_int_equal(message.batch, self->committed.batch);
    inlet_credit(inlet, inlet->epoch, message_cost(&message));
    if (message.kind == MESSAGE_END) {
        self->committed = (position_t){message.batch + 1, message.hash};
        self->committed_rows += self->taken_rows;
        inlet_acknowledge(inlet, self->committed.batch, self->committed.batch);
    }
    self->taken_rows = message.kind == MESSAGE_CHUNK ? self->taken_rows + message.rows : 0;
    frame_destroy(&message.payload);
}

static void deliver(world_t *self, queue_t *queue)
{
    if (queue->count == 0)
        return;
    message_t message = queue_pop(queue);
    if (queue == &self->to_consumer)
        inlet_receive(self->inlet, &message);
    else
        hub_receive(self->hub, (span_t){(char *)&self->connection, sizeof self->connection},
                    &message);
    frame_destroy(&message.payload);
}

static void step(world_t *self, bool with_faults)
{
    switch (unit_below(&self->seed, with_faults ? 124 : 120)) {
    case 120:
        restart_producer(self);
        break;
    case 121:
        restart_consumer(self);
        break;
    case 122:
        reconnect(self);
        break;
    case 123:
        inlet_restart(self->inlet);
        break;
    case 0 ... 29:
        step_producer(self);
        break;
    case 30 ... 59:
        step_consumer(self);
        break;
    default:
        deliver(self, unit_below(&self->seed, 2) ? &self->to_consumer : &self->to_producer);
    }
}

static void every_row_arrives_once_and_the_link_then_closes(void **state)
{
    (void)state;
    uint64_t seed = unit_seed();
    for (int round = 0; round < 500; round++) {
        world_t world = {.seed = unit_random(&seed)};
        restart_producer(&world);
        restart_consumer(&world);
        for (uint32_t left = unit_below(&seed, 4000); left > 0; left--)
            step(&world, true);
        for (int left = 20000; left > 0 && world.inlet->state != INLET_CLOSED; left--)
            step(&world, false);

        assert_int_equal(world.inlet->state, INLET_CLOSED);
        assert_int_equal(world.committed.batch, BATCHES);
        uint64_t rows = 0;
        for (size_t i = 0; i < BATCHES; i++)
            rows += world.sizes[i];
        assert_int_equal(world.committed_rows, rows);
        hub_destroy(&world.hub);
        inlet_destroy(&world.inlet);
        queue_clear(&world.to_consumer);
        queue_clear(&world.to_producer);
    }
}

static void a_position_outside_the_history_is_refused(void **state)
{
    (void)state;
    history_t history = {.batch_count = 5, .committed = 3};
    err_t err;
    assert_true(history_admits(history, (position_t){5, 42}, 42, &err));
    assert_false(history_admits(history, (position_t){6, 42}, 42, &err));
    assert_false(history_admits(history, (position_t){4, 43}, 42, &err));
    assert_true(history_admits(history, (position_t){3, POSITION_HASH_UNKNOWN}, 42, &err));
    assert_false(history_admits(history, (position_t){4, POSITION_HASH_UNKNOWN}, 42, &err));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_row_arrives_once_and_the_link_then_closes),
        cmocka_unit_test(a_position_outside_the_history_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
