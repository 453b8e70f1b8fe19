# Counts words, which a bolt in Python splits.
name: "new-project"

spouts:
  sentences:
    generate:
      count: 2
      rate: 0
      fields:
        sentence: "['The wind of the pampas', 'The cold wind'][n % 2]"

bolts:
  words:
    from: sentences
    shell:
      command: [python, split.py]   # in the folder `resources`
      fields: [word]
      python: {requirements: requirements.txt}
  counts:
    parallelism: 2
    from: {words: {fields: [word]}}   # each word goes to one of the two tasks
    count: {by: [word]}
  out:
    from: counts
    write: {path: "-"}   # standard output
