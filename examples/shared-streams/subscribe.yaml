# Replays the stream `lines` from its start, goes on with what comes, and ends when its publisher has.
#
#   pampero submit examples/shared-streams/subscribe.yaml --set output=copy.txt
name: subscribe
guarantee: exactly-once
params:
  output: "-"
spouts:
  lines:
    subscribe: {stream: lines, fields: [line], since: start}
bolts:
  out:
    from: lines
    write: {path: "${output}", format: text}
