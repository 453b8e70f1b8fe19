name: steps
spouts:
  in: {kafka: {brokers: none, topics: t, parse: {fields: [k, v]}}}
  lists: {kafka: {brokers: none, topics: t, parse: {fields: [items, k]}}}
  texts: {kafka: {brokers: none, topics: t, metadata: [offset]}}
  timed:
    kafka: {brokers: none, topics: t, parse: {fields: [k, ts, v]}}
    watermarks: {field: ts, lateness: 1s}
bolts:
  filter: {from: in, filter: v > 1}
  map: {from: in, map: {set: {w: v, k: k + '!'}, drop: [v]}}
  route: {from: in, route: {big: v != null && v > 2, some: v != null}}
  dedupe: {from: in, dedupe: {by: k, within: 1m}}
  sample: {from: in, sample: {fraction: 0.5}}
  by-key: {from: in, sample: {fraction: 0.5, by: k}}
  throttle: {from: in, throttle: {limit: 2, per: 10s, excess: drop, by: k}}
  wait: {from: in, throttle: {limit: 1, per: 1h}}
  quiet: {from: in, alert: {by: k, silent: 1m}}
  lookup: {from: in, lookup: {url: "postgres://none/d", query: q, by: k, into: [room], unmatched: drop}}
  flatten: {from: lists, flatten: {field: items, into: item}}
  parse: {from: texts, parse: {field: value, format: csv, fields: {id: string, at: time}, keep_all: true}}
  alert: {from: timed, alert: {by: k, time: ts, when: v > 30, for: 2s, silent: 10s}}
  dead: {from: $dead-letters, log: {}}
