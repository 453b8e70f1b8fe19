topology: kafka-to-postgres.yaml
cases:
  a minute is written once the watermark has passed it:
    given:
      - readings:
          - '{"device": "oven", "ts": "2026-01-31T09:00:10Z", "celsius": 20}'
          - {device: oven, ts: 2026-01-31T09:01:05Z, celsius: 99}
          - {device: oven, ts: 2026-01-31T09:00:59Z, celsius: 21}
          - {device: oven, ts: 2026-01-31T09:01:10Z, celsius: 99}
    end: false
    expect:
      averages: [{device: oven, window_start: 2026-01-31T09:00:00Z, readings: 2, celsius: 20.5}]
