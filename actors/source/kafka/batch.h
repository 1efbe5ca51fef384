// source/kafka/batch.h: the readings of a Kafka source: a new batch, and one made again.
//
// A recipe is [settings, offsets before and after, key of the kept records, jobs], and a job is
// the runs [topic, partition, first, end, count, …] that it had.
#pragma once
#include "source/kafka/intake.h"

reading_t *kafka_batch_new(intake_t *intake);
MUST_USE reading_t *kafka_replay_new(intake_t *intake, span_t recipe, err_t *err);
