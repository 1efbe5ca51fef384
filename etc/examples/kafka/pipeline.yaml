# Sensor readings from Kafka to a table, and the hot ones on to another topic, each exactly once.
# run.sh starts a broker, feeds it, and runs this.
name: sensors

sources:
  readings:
    format: kafka
    kafka.bootstrap.servers: ${env:KAFKA_BROKER}
    subscribe: sensor-readings
    valueFormat: json
    schema: device_id STRING, temperature DOUBLE, read_at TIMESTAMP

sinks:
  bronze:
    from: readings
    table: readings

  alerts:
    from: readings
    format: kafka
    kafka.bootstrap.servers: ${env:KAFKA_BROKER}
    topic: sensor-alerts
    steps:
      - filter: temperature > 30
      - select: [device_id AS key, "to_json(struct(temperature, read_at)) AS value"]
