# Each device's mean for each minute, from Kafka to PostgreSQL, exactly once. A message is like
# {"device": "oven", "ts": "2026-01-31T09:00:00Z", "celsius": 21.5}, and the table is:
#
#   CREATE TABLE averages (device text, window_start timestamptz, readings bigint, celsius float8,
#                          PRIMARY KEY (device, window_start));
name: kafka-to-postgres
guarantee: exactly-once
checkpoints: "${checkpoints}"
params:
  checkpoints: checkpoints
  brokers: localhost:9092
  topic: readings
  database: postgres://postgres@localhost/postgres
  password: ""    # such as env:PGPASSWORD
  stop_at_end: false
spouts:
  readings:
    kafka:
      brokers: "${brokers}"
      topics: "${topic}"
      stop_at_end: "${stop_at_end}"
      parse: {fields: {device: string, ts: time, celsius: float}}
      metadata: [partition]
    watermarks: {field: ts, lateness: 10s, partition: partition, idle: 30s}
bolts:
  minutes:
    parallelism: 2
    from: {readings: {fields: [device]}}
    window:
      by: [device]
      time: ts
      tumbling: 1m
      aggregates: {readings: count, celsius: {mean: celsius}}
  averages:
    from: minutes
    postgres:
      url: "${database}"
      password: "${password}"
      table: averages
      columns: [device, window_start, readings, celsius]
      upsert: [device, window_start]
