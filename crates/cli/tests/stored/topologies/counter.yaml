# Counts its tuples, so the last count shows whether the state and the position agree.
name: counter
guarantee: exactly-once
checkpoint_interval: 200ms
spouts:
  numbers: {generate: {rate: 20, count: 100, fields: {n: n}}}
bolts:
  counts: {from: numbers, count: {}}
  out: {from: counts, write: {path: "-", format: jsonl}}
  share: {from: numbers, publish: {stream: counted, archive: {store: archives}}}
