// runtime/queue.h: messages, first in, first out. A zeroed queue is empty and ready for use.
#pragma once
#include "wire/message.h"

typedef struct {
    struct queue_node *first, *last;
    size_t count;
    size_t cost_bytes;
} queue_t;

// Takes its own reference to the payload.
void queue_push(queue_t *self, const message_t *message);
// NULL if it is empty.
const message_t *queue_peek(const queue_t *self);
// The caller gets the reference to the payload.
message_t queue_pop(queue_t *self);
void queue_clear(queue_t *self);
