// source/kafka/fetcher.c: fetches partitions from given offsets.
#include "source/kafka/fetcher.h"
#include "base/arena.h"
#include "base/buffer.h"

#include <inttypes.h>

enum { TAKEN_MAX = 1024 };

struct fetcher {
    kafka_client_t *client;
    rd_kafka_t *handle;
    const char *user, *password;
    int event;
    arena_t arena;
    buffer_t fetches; // of fetch_t *
    rd_kafka_queue_t *merged;
    fetch_t *last;
    // Taken from the merged queue under one lock, and not yet given out.
    rd_kafka_message_t *taken[TAKEN_MAX];
    ssize_t taken_count, given_count;
};

static rd_kafka_queue_t *new_queue(fetcher_t *self)
{
    rd_kafka_queue_t *queue = rd_kafka_queue_new(self->handle);
    rd_kafka_queue_io_event_enable(queue, self->event, &(uint64_t){1}, sizeof(uint64_t));
    return queue;
}

fetcher_t *fetcher_new(const json_t *properties, int event, bool is_merged, err_t *err)
{
    // clang-format off
    const char *const defaults[] = {
        "enable.auto.commit", "false",
        "enable.auto.offset.store", "false",
        "enable.partition.eof", "true",
        "auto.offset.reset", is_merged ? "error" : "earliest",
        "check.crcs", "true",
        "fetch.error.backoff.ms", "100",
        "queued.min.messages", "200000",
        "queued.max.messages.kbytes", is_merged ? "16384" : "2048",
        "fetch.max.bytes", "8388608",
        "receive.message.max.bytes", "1000000000",
        NULL,
    };
    // clang-format on
    json_t *own = json_copy((json_t *)properties);
    json_object_del(own, "group.id");
    kafka_client_t *client = kafka_client_new(RD_KAFKA_CONSUMER, own, defaults, NULL, err);
    json_decref(own);
    if (!client)
        return NULL;
    fetcher_t *self = NEW(fetcher_t, 1);
    self->client = client;
    self->handle = kafka_client_handle(client);
    self->event = event;
    const char *user = document_text(properties, "sasl.username");
    const char *password = document_text(properties, "sasl.password");
    self->user = arena_strdup(&self->arena, user ? user : "");
    self->password = arena_strdup(&self->arena, password ? password : "");
    self->merged = is_merged ? new_queue(self) : NULL;
    return self;
}

fetch_t *fetcher_at(const fetcher_t *self, size_t index)
{
    bool is_there = self && index < BUFFER_COUNT(&self->fetches, fetch_t *);
    return is_there ? BUFFER_ITEMS(&self->fetches, fetch_t *)[index] : NULL;
}

void fetcher_destroy(fetcher_t **self_p)
{
    fetcher_t *self = *self_p;
    if (!self)
        return;
    while (self->given_count < self->taken_count)
        rd_kafka_message_destroy(self->taken[self->given_count++]);
    fetch_t *fetch;
    for (size_t i = 0; (fetch = fetcher_at(self, i)); i++) {
        if (fetch->held)
            rd_kafka_message_destroy(fetch->held);
        rd_kafka_consume_stop(fetch->handle, fetch->partition);
        rd_kafka_topic_destroy(fetch->handle);
        if (!self->merged)
            rd_kafka_queue_destroy(fetch->queue);
    }
    if (self->merged)
        rd_kafka_queue_destroy(self->merged);
    kafka_client_destroy(&self->client);
    buffer_free(&self->fetches);
    arena_free(&self->arena);
    free(self);
    *self_p = NULL;
}

fetch_t *fetcher_start(fetcher_t *self, const char *topic, int32_t partition, int64_t offset,
                       err_t *err)
{
    rd_kafka_topic_t *handle = rd_kafka_topic_new(self->handle, topic, NULL);
    if (handle) {
        fetch_t *fetch = ARENA_NEW(&self->arena, fetch_t, 1);
        *fetch = (fetch_t){.topic = arena_strdup(&self->arena, topic),
                           .partition = partition,
                           .position = offset,
                           .handle = handle,
                           .queue = self->merged ? self->merged : new_queue(self)};
        *BUFFER_PUSH(&self->fetches, fetch_t *) = fetch;
        if (rd_kafka_consume_start_queue(handle, partition, offset, fetch->queue) == 0)
            return fetch;
    }
    kafka_client_fail(self->client, rd_kafka_last_error(), "start to fetch", err);
    return NULL;
}

fetch_t *fetcher_find(const fetcher_t *self, const char *topic, int32_t partition)
{
    fetch_t *fetch;
    for (size_t i = 0; (fetch = fetcher_at(self, i)); i++) {
        if (fetch->partition == partition && strcmp(fetch->topic, topic) == 0)
            return fetch;
    }
    return NULL;
}

rd_kafka_message_t *fetcher_take(fetcher_t *self, fetch_t *fetch, fetch_t **from)
{
    *from = fetch;
    if (fetch)
        return rd_kafka_consume_queue(fetch->queue, 0);
    while (!*from) {
        if (self->given_count >= self->taken_count) {
            self->taken_count =
                rd_kafka_consume_batch_queue(self->merged, 0, self->taken, TAKEN_MAX);
            self->given_count = 0;
            if (self->taken_count <= 0)
                return NULL;
        }
        rd_kafka_message_t *message = self->taken[self->given_count++];
        // Records come in long runs of one partition.
        if (!self->last || self->last->handle != message->rkt ||
            self->last->partition != message->partition)
            self->last = message->rkt ? fetcher_find(self, rd_kafka_topic_name(message->rkt),
                                                     message->partition)
                                      : NULL;
        *from = self->last;
        if (!*from)
            rd_kafka_message_destroy(message);
    }
    return self->taken[self->given_count - 1];
}

// Once a queue has been full, librdkafka 2.0 looks at it again only a second later. Setting the
// credentials, to what they were, is the one call that wakes its threads and disturbs nothing.
void fetcher_prod(fetcher_t *self)
{
    rd_kafka_error_destroy(rd_kafka_sasl_set_credentials(self->handle, self->user, self->password));
    // Serves librdkafka's own timers, such as the one that renews a token.
    rd_kafka_poll(self->handle, 0);
}

int64_t fetcher_end(const fetcher_t *self, const fetch_t *fetch)
{
    int64_t low, high = -1;
    rd_kafka_get_watermark_offsets(self->handle, fetch->topic, fetch->partition, &low, &high);
    return MAX_OF(high, -1);
}

bool fetcher_check(const rd_kafka_message_t *message, const fetch_t *from, err_t *err)
{
    rd_kafka_resp_err_t code = message->err;
    if (code != RD_KAFKA_RESP_ERR__BAD_MSG && code != RD_KAFKA_RESP_ERR__BAD_COMPRESSION &&
        code != RD_KAFKA_RESP_ERR__NOT_IMPLEMENTED)
        return true;
    return err_set(err, ERR_TRANSIENT, "cannot decode the records at %s:%d:%" PRId64 ": %s",
                   from->topic, from->partition, message->offset, rd_kafka_message_errstr(message));
}
