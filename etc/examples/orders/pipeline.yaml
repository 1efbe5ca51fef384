# Takes the JSON files in landing/ into the Delta table tables/bronze_orders.
#
#     weir run pipeline.yaml --available-now    takes what is there, and ends
#     weir run pipeline.yaml                    keeps taking files as they arrive
#
# Nothing is dropped. Order 1005 has an amount that is no number and order 1006 a field that the
# schema lacks: both values go to _rescued_data. The line of order 1008 is cut short, and goes to
# _corrupt_record.
name: orders

sources:
  landing:
    format: json
    path: landing
    schema: order_id BIGINT, customer STRING, amount DECIMAL(10, 2), order_time TIMESTAMP

sinks:
  bronze:
    from: landing
    table: bronze_orders
