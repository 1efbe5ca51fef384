// source/kafka_source.h: the sources that read Kafka topics, and Event Hubs through Kafka.
#pragma once
#include "plan/plan.h"

extern const plan_kind_t *const kafka_source_plan, *const event_hubs_source_plan;
