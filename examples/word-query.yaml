# Counts the words of a file as it grows, and answers queries for their counts.
#
#   pampero submit examples/word-query.yaml --set input=book.txt
#   pampero call words "the monster"
#   curl http://127.0.0.1:8080/drpc/words/the%20monster
#
# `pampero run` takes it too, and prints how to call it.
name: word-query
workers: 2
params:
  input: README.md
spouts:
  lines:
    file: {path: "${input}", follow: true}
  calls:
    drpc: {function: words, gather: list}   # one answer, with all of a call's results
bolts:
  words:
    from: lines
    split: {field: line, into: word}
  asked:                                    # a call fans out to a tuple for each word
    from: calls
    split: {field: args, into: word, keep: [return-info]}
  counts:
    parallelism: 2
    from:                                   # a query goes to the task that counts its word
      words: {fields: [word]}
      asked: {fields: [word]}
    count: {by: [word], calls: asked}
  reply:
    from: counts.answers
    return: {result: [word, count]}
