// bench/kafka_client.c: the producers and consumers of the Kafka benchmark, cheap enough to share
// a machine with what they measure.
//
//     kafka_client fill    BROKER TOPIC 0       sends each line of standard input
//     kafka_client pace    BROKER TOPIC COUNT   sends {"id", "sent_us"}, 10,000 a second
//     kafka_client discard BROKER TOPIC COUNT   reads from the start, and keeps nothing
//     kafka_client listen  BROKER TOPIC COUNT   the same, but prints each id and its microseconds
#include <librdkafka/rdkafka.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { PARTITIONS = 4, PACE_GAP_US = 100, TAKEN_MAX = 1024, PATIENCE_MS = 60000 };

static void fail(const char *text)
{
    fprintf(stderr, "kafka_client: %s\n", text);
    exit(1);
}

static long long now_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * 1000000LL + now.tv_nsec / 1000;
}

// `settings` are pairs of a name and a value, ending with NULL.
static rd_kafka_t *connect_to(const char *broker, rd_kafka_type_t type, const char **settings)
{
    char cause[512];
    rd_kafka_conf_t *configuration = rd_kafka_conf_new();
    rd_kafka_conf_set(configuration, "bootstrap.servers", broker, NULL, 0);
    rd_kafka_conf_set(configuration, "socket.nagle.disable", "true", NULL, 0);
    for (; *settings; settings += 2) {
        if (rd_kafka_conf_set(configuration, settings[0], settings[1], cause, sizeof cause))
            fail(cause);
    }
    rd_kafka_t *client = rd_kafka_new(type, configuration, cause, sizeof cause);
    if (!client)
        fail(cause);
    return client;
}

static void send_value(rd_kafka_topic_t *topic, long long number, char *value, size_t size_bytes)
{
    if (rd_kafka_produce(topic, (int32_t)(number % PARTITIONS),
                         RD_KAFKA_MSG_F_COPY | RD_KAFKA_MSG_F_BLOCK, value, size_bytes, NULL, 0,
                         NULL) != 0)
        fail(rd_kafka_err2str(rd_kafka_last_error()));
}

static void fill(rd_kafka_topic_t *topic)
{
    char *line = NULL;
    size_t capacity = 0;
    ssize_t size;
    for (long long number = 0; (size = getline(&line, &capacity, stdin)) > 0; number++)
        send_value(topic, number, line, (size_t)size - 1);
    free(line);
}

// Ten at a time, which spares nine of ten wake-ups.
static void pace(rd_kafka_topic_t *topic, long long count)
{
    long long started_us = now_us();
    for (long long id = 0; id < count; id++) {
        long long early_us = started_us + id * PACE_GAP_US - now_us();
        if (id % 10 == 0 && early_us > 0)
            usleep((useconds_t)early_us);
        char value[80];
        int size = snprintf(value, sizeof value, "{\"id\":%lld,\"sent_us\":%lld}", id, now_us());
        send_value(topic, id / 10, value, (size_t)size);
    }
}

static void produce(const char *broker, const char *name, long long count)
{
    const char *settings[] = {"linger.ms", count ? "0" : "50", "enable.idempotence", "true", NULL};
    rd_kafka_t *client = connect_to(broker, RD_KAFKA_PRODUCER, settings);
    rd_kafka_topic_t *topic = rd_kafka_topic_new(client, name, NULL);
    if (count)
        pace(topic, count);
    else
        fill(topic);
    if (rd_kafka_flush(client, PATIENCE_MS))
        fail("the broker did not take every message");
}

static void print_delay(const rd_kafka_message_t *message)
{
    char value[80];
    snprintf(value, sizeof value, "%.*s", (int)message->len, (const char *)message->payload);
    long long id = strtoll(strchr(value, ':') + 1, NULL, 10);
    printf("%lld %lld\n", id, now_us() - strtoll(strrchr(value, ':') + 1, NULL, 10));
}

static void consume(const char *broker, const char *name, long long count, int prints)
{
    // Queues so large that fetching never rests.
    const char *settings[] = {"queued.min.messages", "10000000", "queued.max.messages.kbytes",
                              "2000000", NULL};
    rd_kafka_t *client = connect_to(broker, RD_KAFKA_CONSUMER, settings);
    rd_kafka_topic_t *topic = rd_kafka_topic_new(client, name, NULL);
    rd_kafka_queue_t *queue = rd_kafka_queue_new(client);
    for (int32_t partition = 0; partition < PARTITIONS; partition++)
        rd_kafka_consume_start_queue(topic, partition, 0, queue);
    while (count > 0) {
        rd_kafka_message_t *messages[TAKEN_MAX];
        size_t most = prints ? 1 : count < TAKEN_MAX ? (size_t)count : TAKEN_MAX;
        ssize_t taken = rd_kafka_consume_batch_queue(queue, PATIENCE_MS, messages, most);
        if (taken <= 0)
            fail("the messages stopped coming");
        for (ssize_t i = 0; i < taken; i++) {
            count -= !messages[i]->err;
            if (prints && !messages[i]->err)
                print_delay(messages[i]);
            rd_kafka_message_destroy(messages[i]);
        }
    }
}

int main(int count, char **arguments)
{
    if (count != 5)
        fail("give a mode, a broker, a topic and a count");
    const char *mode = arguments[1];
    long long messages = strtoll(arguments[4], NULL, 10);
    if (strcmp(mode, "fill") == 0 || strcmp(mode, "pace") == 0)
        produce(arguments[2], arguments[3], messages);
    else
        consume(arguments[2], arguments[3], messages, strcmp(mode, "listen") == 0);
    return 0;
}
