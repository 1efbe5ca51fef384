// kafka/jaas.h: reads Java's sasl.jaas.config.
#pragma once
#include "base/document.h"
#include "base/err.h"

// Sets the librdkafka properties that the login module's entry stands for. No error shows a value.
MUST_USE bool jaas_translate(const char *entry, json_t *properties, err_t *err);
