// sink/kafka_sink.h: the sink that writes to Kafka topics.
#pragma once
#include "plan/plan.h"

extern const plan_kind_t *const kafka_sink_plan;
