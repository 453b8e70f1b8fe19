name: publisher
guarantee: exactly-once
spouts:
  numbers: {generate: {rate: 0, count: 5, fields: {n: n}}, labels: [privacy]}
bolts:
  archive: {from: numbers, publish: {stream: numbers, archive: {store: archives}}}
