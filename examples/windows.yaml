# Sums up each sensor's readings for every minute, by the time at which they were taken.
#
#   pampero run examples/windows.yaml
name: windows
params:
  input: examples/data/readings.jsonl
  output: "-"   # standard output
spouts:
  lines:
    file: {path: "${input}"}
bolts:
  readings:
    from: lines
    parse: {field: line, format: json, fields: [ts, sensor, celsius]}
    watermarks: {field: ts, lateness: 5s}   # readings may be this far out of order
  minutes:
    parallelism: 2
    from: {readings: {fields: [sensor]}}
    window:
      by: [sensor]
      time: ts
      tumbling: 1m
      aggregates:
        readings: count
        mean: {mean: celsius}
        highest: {max: celsius}
        median: {percentile: {field: celsius, at: 50}}
  out:
    from: {minutes: global}
    write: {path: "${output}", format: jsonl}
