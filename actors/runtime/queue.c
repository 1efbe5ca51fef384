// runtime/queue.c: messages, first in, first out.
#include "runtime/queue.h"
#include "base/memory.h"

struct queue_node {
    struct queue_node *next;
    message_t message;
};

void queue_push(queue_t *self, const message_t *message)
{
    struct queue_node *node = NEW(struct queue_node, 1);
    node->message = *message;
    frame_share(message->payload);
    *(self->first ? &self->last->next : &self->first) = node;
    self->last = node;
    self->count++;
    self->cost_bytes += message_cost(message);
}

const message_t *queue_peek(const queue_t *self)
{
    return self->first ? &self->first->message : NULL;
}

message_t queue_pop(queue_t *self)
{
    struct queue_node *node = self->first;
    WEIR_ASSERT(node);
    message_t message = node->message;
    self->first = node->next;
    self->count--;
    self->cost_bytes -= message_cost(&message);
    free(node);
    return message;
}

void queue_clear(queue_t *self)
{
    while (self->first) {
        message_t message = queue_pop(self);
        frame_destroy(&message.payload);
    }
}
