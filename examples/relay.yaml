# Copies the lines of a file, unchanged and in any order, through two shuffled stages.
#
#   pampero run examples/relay.yaml --set input=in.txt --set output=out.txt
name: relay
workers: 2
params:
  input: README.md
  output: "-"   # standard output
  rate: 0       # lines a second; 0 for no limit
spouts:
  lines:
    file: {path: "${input}", rate: "${rate}"}
bolts:
  first:
    parallelism: 2
    from: lines
    pass: {}
  second:
    parallelism: 2
    from: first
    pass: {}
  out:
    from: {second: global}
    write: {path: "${output}", format: text}
