# Counts words, which a pystorm bolt splits. Its virtualenv is built on first use.
#
#   pampero run examples/python/word-count.yaml --set input=README.md
name: python-word-count
params:
  input:

spouts:
  lines:
    file: {path: "${input}"}

bolts:
  words:
    from: lines
    parallelism: 2
    shell:
      command: [python, split.py]
      fields: [word]
      python: {packages: [pystorm==3.1.4]}
  counts:
    from: {words: {fields: [word]}}
    count: {by: [word]}
  out:
    from: counts
    write: {path: "-", format: jsonl}
