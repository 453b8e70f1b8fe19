# For simulated supervisors, which run none of it.
name: crowd
params: {spouts: , executors: , tasks: }
spouts:
  source:
    parallelism: ${spouts}
    file: {path: /var/log/crowd, follow: true}
bolts:
  words:
    parallelism: ${executors}
    tasks: ${tasks}
    from: source
    split: {field: line, into: word}
