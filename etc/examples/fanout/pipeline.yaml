# Reads the orders in landing/ once, and writes three tables below tables/.
#
#     weir preview pipeline.yaml high_value     shows what that table would get, and writes nothing
#     weir run pipeline.yaml --available-now
#     weir status pipeline.yaml --json          has observedMetrics and the expectation's counts
#
# Order 2003 has an amount that is no number, which the expectation warns of. The line of order 2005
# is cut short, and is set aside in corrupt_records as well as kept in bronze_orders.
name: fanout

sources:
  landing:
    format: json
    path: landing
    schema: order_id BIGINT, amount DOUBLE, event_time TIMESTAMP
    steps:
      - withColumn:
          source_file: _metadata.file_path
      - expect:
          name: no rescued data
          that: _rescued_data IS NULL
          onViolation: warn
      - observe:
          name: quality
          metrics: count(1) AS total_rows, count(_corrupt_record) AS corrupt_rows

sinks:
  bronze:
    from: landing
    table: bronze_orders
  high_value:
    from: landing
    steps:
      - filter: amount >= 1000
    table: high_value_orders
  quarantine:
    from: landing
    steps:
      - filter: _corrupt_record IS NOT NULL
      - select: _corrupt_record AS record, source_file, current_timestamp() AS seen_at
    table: corrupt_records
