cases:
  readings are averaged by the minute:
    given:
      - readings:
          - {sensor: roof, ts: 2026-01-31T09:00:10Z, celsius: 20}
          - {sensor: roof, ts: 2026-01-31T09:00:50Z, celsius: 21}
          - {sensor: roof, ts: 2026-01-31T09:01:00Z, celsius: 30}
    expect:
      out:
        - {sensor: roof, minute: "09:00", readings: 2, celsius: 20.5}
        - {sensor: roof, minute: "09:01", readings: 1, celsius: 30}
