// source/kafka/sample.c: reads a subscription's first records, for a preview.
#include "source/kafka/sample.h"
#include "kafka/properties.h"
#include "source/kafka/census.h"
#include "source/kafka/fetcher.h"
#include "source/kafka/offsets.h"
#include "source/kafka/shaper.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum { PATIENCE_MS = 10000 };

typedef struct {
    fetcher_t *fetcher;
    shaper_t *shaper;
    int event;
    size_t open_count; // of partitions that have more
    sample_fn *on_rows;
    void *context;
    bool wants_more;
} sampler_t;

static bool start_fetching(sampler_t *self, const plan_actor_t *spec, const json_t *properties,
                           err_t *err)
{
    subscription_t subscription;
    census_t census = {0};
    kafka_client_t *client = NULL;
    bool ok = subscription_init(&subscription, spec->options, err) &&
              (client = kafka_client_new(RD_KAFKA_CONSUMER, properties, NULL, NULL, err)) &&
              census_take(&census, client, &subscription, err) &&
              (self->fetcher = fetcher_new(properties, self->event, true, err));
    if (ok && json_array_size(census.missing) > 0)
        ok = err_set(err, ERR_REFUSED, "there is no topic %s",
                     json_string_value(json_array_get(census.missing, 0)));
    for (offsets_walk_t at = {0}; ok && offsets_next(census.starts, &at);) {
        if (at.offset >= offsets_get(census.latest, at.topic, at.partition))
            continue;
        ok = fetcher_start(self->fetcher, at.topic, at.partition, at.offset, err) != NULL;
        self->open_count++;
    }
    census_free(&census);
    kafka_client_destroy(&client);
    subscription_free(&subscription);
    return ok;
}

static bool show(sampler_t *self, fetch_t *from, rd_kafka_message_t *message, err_t *err)
{
    if (message->err) {
        self->open_count -= !from->is_at_end;
        from->is_at_end = true;
        return message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF ||
               err_set(err, ERR_REFUSED, "cannot read %s: %s", from->topic,
                       rd_kafka_message_errstr(message));
    }
    arena_t arena = {0};
    record_t record = record_of_message(message, true, &arena);
    record.topic = from->topic;
    record.partition = from->partition;
    shaped_t shaped;
    bool ok = shaper_shape(self->shaper, &record, 1, (plan_hidden_t){true, true}, &shaped, err);
    if (ok && shaped.rows.columns.length > 0)
        self->wants_more = self->on_rows(self->context, &shaped.rows);
    arena_free(&arena);
    return ok;
}

bool kafka_sample(const plan_t *plan, const plan_actor_t *spec, sample_fn *on_rows, void *context,
                  err_t *err)
{
    json_t *properties = kafka_properties(spec->options, KAFKA_CONSUMER, plan->path, err);
    json_t *settings = shaper_settings(spec);
    sampler_t self = {.shaper = shaper_new(settings, err),
                      .event = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                      .on_rows = on_rows,
                      .context = context,
                      .wants_more = true};
    bool ok = properties && self.shaper && start_fetching(&self, spec, properties, err);
    while (ok && self.wants_more && self.open_count > 0) {
        fetch_t *from;
        rd_kafka_message_t *message = fetcher_take(self.fetcher, NULL, &from);
        if (message) {
            ok = show(&self, from, message, err);
            rd_kafka_message_destroy(message);
            continue;
        }
        fetcher_prod(self.fetcher);
        ok = poll(&(struct pollfd){.fd = self.event, .events = POLLIN}, 1, PATIENCE_MS) > 0 ||
             err_set(err, ERR_TRANSIENT, "Kafka has stopped sending records");
        eventfd_read(self.event, &(eventfd_t){0});
    }
    fetcher_destroy(&self.fetcher);
    shaper_destroy(&self.shaper);
    close(self.event);
    json_decref(settings);
    json_decref(properties);
    return ok;
}
