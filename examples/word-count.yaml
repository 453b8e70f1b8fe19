# Counts the words of a text file. Each output line is a running count, so a word's last line
# holds its total.
#
#   pampero run examples/word-count.yaml --set input=book.txt --set output=counts.jsonl
#
# With --guarantee exactly-once, no fault changes a count or repeats a line.
name: word-count
workers: 2
params:
  input: README.md
  output: "-"   # standard output
  rate: 0       # lines a second; 0 for no limit
spouts:
  lines:
    file: {path: "${input}", rate: "${rate}"}
bolts:
  words:
    parallelism: 2
    from: lines                        # shuffle is the default
    split: {field: line, into: word}
  counts:
    parallelism: 2
    from: {words: {fields: [word]}}    # a word always goes to the same task
    count: {by: [word]}
  out:
    from: {counts: global}
    write: {path: "${output}", format: jsonl}
