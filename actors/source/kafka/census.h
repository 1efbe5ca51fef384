// source/kafka/census.h: asks the brokers which partitions there are, and what they hold.
//
// Its client fetches no records, so no question waits behind a long poll. Every call blocks, for a
// few seconds at most, and one thread at a time makes them.
#pragma once
#include "kafka/client.h"
#include "source/kafka/subscription.h"

// The trees are offsets. A zeroed census is empty.
typedef struct {
    json_t *earliest, *latest; // of each partition of the subscription
    json_t *starts;            // the same for a first start, if this is one
    char *cluster;             // its id
    json_t *stood;             // the caller's offsets when it began
    json_t *missing;           // an array of the topics that are named but not there
    int32_t broker;            // one that is up
} census_t;

// Fills in a census that has only `stood`, which is NULL before a first start.
// ERR_TRANSIENT if the brokers did not answer; ERR_REFUSED if the starting options do not fit.
MUST_USE bool census_take(census_t *self, kafka_client_t *client,
                          const subscription_t *subscription, err_t *err);
void census_free(census_t *self);

// False also where the broker will not tell.
bool census_is_compacted(const census_t *self, kafka_client_t *client, const char *topic);

// Commits offsets to the client's consumer group, for the tools that show lag.
MUST_USE bool census_tell_group(kafka_client_t *client, const json_t *offsets, err_t *err);
