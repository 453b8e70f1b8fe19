name: kafka
params: {brokers: "127.0.0.1:9092"}
spouts:
  in: {kafka: {brokers: "${brokers}", topics: t, group: g, stop_at_end: true}}
bolts:
  out: {from: in, write: {path: "-", format: jsonl}}
