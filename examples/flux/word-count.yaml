# A Flux file, as Storm takes it. It needs a `python` that has pystorm, or `--requirements`.
#
#   cd examples/flux
#   pampero run word-count.yaml --filter dev.properties --requirements requirements.txt --for 5s
name: flux-word-count

includes:
  - file: settings.yaml

spouts:
  - id: sentences
    className: org.apache.storm.flux.wrappers.spouts.FluxShellSpout
    constructorArgs: [[python, words.py, sentences], [sentence]]

bolts:
  - id: split
    className: org.apache.storm.flux.wrappers.bolts.FluxShellBolt
    constructorArgs: [[python, words.py, split], [word]]
  - id: count
    className: org.apache.storm.testing.TestWordCounter
    parallelism: ${counters}
  - id: log
    className: org.apache.storm.flux.wrappers.bolts.LogInfoBolt

streams:
  - {from: sentences, to: split, grouping: {type: SHUFFLE}}
  - {from: split, to: count, grouping: {type: FIELDS, args: [word]}}
  - {from: count, to: log, grouping: {type: SHUFFLE}}
