# Takes order events from files to three tables in one run:
#
#   weir run pipeline.yaml --available-now
#   weir sql pipeline.yaml "SELECT * FROM current_orders ORDER BY order_id"
#
# Each stage reads the table before it, with a checkpoint of its own.
name: current

sources:
  landing:
    format: json
    path: landing
    schema: order_id BIGINT, status STRING, amount DECIMAL(10,2), changed_at TIMESTAMP
  from_bronze:
    format: delta
    table: bronze_orders
  from_silver:
    format: delta
    table: silver_orders

sinks:
  # Every line, even one that does not parse.
  bronze:
    from: landing
    table: bronze_orders

  # The events that are sound.
  silver:
    from: from_bronze
    table: silver_orders
    steps:
      - filter: _corrupt_record IS NULL AND _rescued_data IS NULL
      - select: [order_id, lower(status) AS status, amount, changed_at]

  # The latest state of each order. The events for 1 and 2 in the second file are late, so order 1
  # stays shipped, and order 2 stays cancelled.
  current:
    from: from_silver
    table: current_orders
    merge:
      keys: [order_id]
      sequenceBy: changed_at
      deleteWhen: status = 'cancelled'
