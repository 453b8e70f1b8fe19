# Each device's mean temperature, and an alert when it is too hot or has fallen silent. A message on
# sensors/DEVICE is like {"device": "oven", "ts": "2026-01-31T09:00:00Z", "celsius": 21.5}.
#
#   pampero run examples/mqtt-alerts.yaml &
#   mosquitto_sub -v -t 'averages/#' -t 'alerts/#'
name: mqtt-alerts
checkpoints: "${checkpoints}"
params: {broker: "localhost:1883", checkpoints: checkpoints, window: 10s, limit: 30}
spouts:
  readings:
    mqtt:
      broker: "${broker}"
      topics: sensors/+
      parse: {fields: {device: string, ts: time, celsius: float}}
    watermarks: {field: ts, lateness: 2s, idle: 10s, follow_clock: true}
bolts:
  means:
    parallelism: 2
    from: {readings: {fields: [device]}}
    window:
      by: [device]
      time: ts
      tumbling: "${window}"
      aggregates: {readings: count, celsius: {mean: celsius}}
  watch:
    from: means
    alert:
      by: [device]
      time: window_time
      when: celsius != null && celsius > ${limit}
      until: celsius != null && celsius < ${limit} - 2
      silent: 1m
  averages:
    from: means
    mqtt: {broker: "${broker}", topic: "averages/{device}"}
  alerts:
    from: watch
    mqtt: {broker: "${broker}", topic: "alerts/{device}"}
