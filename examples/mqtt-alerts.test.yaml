topology: mqtt-alerts.yaml
cases:
  a hot device fires once, and resolves when it has cooled:
    given:
      - readings:
          - {device: oven, ts: 2026-01-31T09:00:00Z, celsius: 31}
          - {device: oven, ts: 2026-01-31T09:00:10Z, celsius: 35}
          - {device: oven, ts: 2026-01-31T09:00:20Z, celsius: 29}
          - {device: oven, ts: 2026-01-31T09:00:30Z, celsius: 20}
    expect:
      alerts:
        - {status: firing, reason: condition, tuple: {celsius: 31}}
        - {status: resolved, reason: condition, tuple: {celsius: 20}}

  a device that stops sending is noticed, even if all do:
    start: 2026-01-31T09:00:00Z
    given:
      - readings: {device: oven, ts: 2026-01-31T09:00:00Z, celsius: 20}
      - wait: 2m
    end: false
    expect:
      averages: [{device: oven, readings: 1}]
      alerts: [{device: oven, status: firing, reason: silence}]
