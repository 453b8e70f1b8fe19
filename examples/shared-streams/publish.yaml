# Publishes the lines of a file as the stream `lines`, and archives them in the store of its checkpoints.
#
#   pampero submit examples/shared-streams/publish.yaml --set input=book.txt --set rate=100 --checkpoints store
#   pampero streams
name: publish
guarantee: exactly-once
params:
  input: README.md
  rate: 0            # lines a second; 0 for no limit
spouts:
  lines:
    file: {path: "${input}", rate: "${rate}"}
bolts:
  shared:
    from: lines
    publish:
      stream: lines
      archive: {retention: 7d}
