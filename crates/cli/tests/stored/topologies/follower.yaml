# Only the refined query finds a source. Its spout is asked for that once, before the checkpoint.
name: follower
checkpoint_interval: 200ms
spouts:
  shared: {subscribe: {stream: counted, fields: [n], since: start}}
  wish: {generate: {rate: 0, count: 1, fields: {query: "'SELECT ?source { ?source a <urn:city:Clock> }'"}}}
  found: {discover: {query: "SELECT ?source { ?source a <urn:city:Unicorn> }", fields: [tick]}}
bolts:
  interest: {from: wish, refine: {spout: found, field: query}}
  ticks: {from: found, map: {drop: [source]}}
  counts: {from: shared, count: {}}
  out: {from: [counts, ticks], write: {path: "-", format: jsonl}}
