// kafka/properties.h: the `kafka.*` options of a Spark job, as librdkafka's properties.
#pragma once
#include "base/option.h"

typedef enum { KAFKA_CONSUMER, KAFKA_PRODUCER } kafka_role_t;

// The row that an actor's option table needs.
#define KAFKA_OPTIONS_ROW                                                                          \
    {                                                                                              \
        "kafka.*", OPTION_MAP,                                                                     \
            .help =                                                                                \
                "Client properties, by Java's names or librdkafka's; `kafka.bootstrap.servers` "   \
                "is one. See [Kafka](kafka.md)."                                                   \
    }

// Gives the checked properties for an actor's options, with weir's defaults, and notes the secrets
// among them. Paths start from the folder of `pipeline_path`. With `eventhubs.connectionString`
// among the options, they lead to that namespace. Connects to nothing. Fails with an ERR_CONFIG
// that starts with the option's name.
MUST_USE json_t *kafka_properties(const json_t *options, kafka_role_t role,
                                  const char *pipeline_path, err_t *err);

// One part of an Event Hubs connection string, such as "EntityPath"; empty if it has none.
span_t kafka_connection_part(const char *connection_string, const char *name);
