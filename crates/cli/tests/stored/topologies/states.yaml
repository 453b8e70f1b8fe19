# The steps that keep state. Its paths are the same in any folder, as those in a checkpoint have to be.
name: states
guarantee: exactly-once
params: {rate: 0}
spouts:
  readings:
    file:
      path: /proc/self/cwd/readings.csv
      rate: ${rate}
      parse: {fields: {device: string, ts: int, celsius: float}}
    watermarks: {field: ts, lateness: 3s}
  several: {file: {path: /proc/self/cwd/read*.csv, rate: "${rate}", parse: {fields: [device]}}}
bolts:
  total: {from: several, count: {into: total}}
  count: {parallelism: 2, from: &by-device {readings: {fields: [device]}}, count: {by: [device]}}
  # These two go by the wall clock, so their state is opened but their output is not compared.
  dedupe: {from: readings, dedupe: {by: [device, celsius], within: 1year}}
  throttle: {from: readings, throttle: {limit: 1000, excess: drop, by: [device]}}
  alert: {from: readings, alert: {by: [device], time: ts, when: celsius > 3.0, for: 3s, silent: 10s}}
  sliding:
    parallelism: 2
    from: *by-device
    window:
      by: [device]
      time: ts
      sliding: {size: 20s, slide: 10s}
      aggregates:
        count: count
        sum: {sum: celsius}
        min: {min: celsius}
        max: {max: celsius}
        mean: {mean: celsius}
        distinct: {distinct: celsius}
        median: {percentile: {field: celsius, at: 50}}
        top: {top: {field: celsius, n: 2}}
  session: {from: readings, window: {by: [device], time: ts, session: {gap: 5s}, aggregates: {count: count}}}
  landmark: {from: readings, window: {time: ts, landmark: {from: 0, every: 25s}, aggregates: {count: count}}}
  counted: {from: readings, window: {tumbling: 7 tuples, time: ts, aggregates: {sum: {sum: celsius}}}}
  histogram: {from: readings, histogram: {field: celsius, resolution: 1, deviation: 1, time: ts, tumbling: 25s}}
  query: {from: histogram, histogram-query: {queries: {low: 0..3}}}
  others: {from: readings, map: {set: {other: celsius}, drop: [celsius]}}
  join:
    from: [readings, others]
    join:
      left: {from: readings, by: [device], time: ts, fields: [celsius]}
      right: {from: others, by: [device], time: ts, fields: [other]}
      interval: {after: 6s}
  lines:
    from: [total, count, alert, sliding, session, landmark, counted, histogram, query, join]
    write: {path: /proc/self/cwd/out.jsonl, format: jsonl}
