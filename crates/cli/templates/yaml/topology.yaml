# Sums up each sensor's readings for every minute. `pampero components` lists what else is built in.
name: "new-project"
params:
  readings: 360   # change one with --set readings=3600
  rate: 0         # readings a second; 0 for no limit

spouts:
  readings:
    generate:
      count: ${readings}
      rate: ${rate}
      fields:
        sensor: "['cellar', 'kitchen', 'roof'][n % 3]"
        ts: toMillis(timestamp('2026-01-31T09:00:00Z')) + n * 500
        celsius: 15.0 + random * 10.0
    watermarks: {field: ts}

bolts:
  minutes:
    parallelism: 2
    from: {readings: {fields: [sensor]}}   # each sensor goes to one of the two tasks
    window:
      by: [sensor]
      time: ts
      tumbling: 1m
      aggregates: {readings: count, mean: {mean: celsius}}
  report:
    from: minutes
    map:
      keep: [sensor, readings]
      set:
        minute: formatTime(window_start, '%H:%M')
        celsius: math.round(mean, 1)
  out:
    from: report
    write: {path: "-", format: csv}   # "-" is standard output
