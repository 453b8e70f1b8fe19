name: reader
spouts:
  numbers: {subscribe: {stream: numbers, fields: [n], since: start}}
bolts:
  out: {from: numbers, write: {path: "-"}}
