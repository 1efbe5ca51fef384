// sink/kafka/producer.h: sends records, in transactions or not. For the sync thread alone.
//
// Calls wait for as long as the patience lasts. What has been sent is not kept, so a transaction
// that cannot be committed is ERR_TRANSIENT: the next process fences it, and has its rows again.
#pragma once
#include "kafka/client.h"
#include "sink/kafka/patience.h"
#include "sink/kafka/records.h"

typedef struct producer producer_t;

// It makes transactions if the properties have a `transactional.id`. Connects to nothing yet.
MUST_USE producer_t *producer_new(const json_t *properties, bool lingers, patience_t *patience,
                                  err_t *err);
// Tries once to abort an open transaction, which would hold up the topic's readers.
void producer_destroy(producer_t **self_p);

// Waits until `topic`, which may be NULL, is there, and settles what an earlier process left open.
MUST_USE bool producer_start(producer_t *self, const char *topic, err_t *err);

// Opens a transaction if none is.
MUST_USE bool producer_send(producer_t *self, const records_t *records, err_t *err);
// Returns once the brokers have every record.
MUST_USE bool producer_flush(producer_t *self, err_t *err);

// These three need an open transaction.
bool producer_is_in_transaction(const producer_t *self);
MUST_USE bool producer_add_offsets(producer_t *self, const char *group,
                                   const rd_kafka_topic_partition_list_t *offsets, err_t *err);
MUST_USE bool producer_commit(producer_t *self, err_t *err);
// If it fails, so does the next call that sends or flushes.
void producer_abort(producer_t *self);
