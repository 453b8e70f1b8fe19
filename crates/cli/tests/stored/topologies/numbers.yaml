name: numbers
spouts:
  numbers: {generate: {rate: 20, fields: {n: n}}}
bolts:
  out: {from: numbers, write: {path: "-", format: jsonl}}
