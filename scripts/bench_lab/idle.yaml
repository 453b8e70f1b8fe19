# Counts the words of a file, and then waits for more.
name: idle
workers: 2
params: {input: , output: }
spouts:
  lines:
    file: {path: "${input}", follow: true}
bolts:
  words: {parallelism: 2, from: lines, split: {field: line, into: word}}
  counts: {parallelism: 2, from: {words: {fields: [word]}}, count: {by: [word]}}
  out: {from: counts, write: {path: "${output}"}}
