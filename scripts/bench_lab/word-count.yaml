# The benchmark's word count, with built-ins alone. The filter is the sink: it takes every update, and passes on
# the few that show whether the counts are right.
name: word-count
params: {input: , output: , passes: }
spouts:
  lines:
    file: {path: "${input}"}
bolts:
  words:
    parallelism: 2
    from: lines
    split: {field: line, into: word}
  counts:
    parallelism: 2
    from: {words: {fields: [word]}}
    count: {by: [word]}
  sink:
    parallelism: 2
    from: {counts: local-or-shuffle}
    filter: "count % ${passes} == 0"
  out:
    from: sink
    write: {path: "${output}", format: csv, sync: false}
