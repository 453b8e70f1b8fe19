# Three simulated ovens, each with a histogram of its last 20 seconds.
#
#   pampero dev                                   # and in another terminal:
#   pampero submit examples/histogram-live.yaml
#   pampero call ovens "oven-1 180..200"          # a query for once
#   echo '{"name": "cool", "query": "..170"}' > /dev/tcp/127.0.0.1/5170    # one that stands (in bash)
#   pampero logs histogram-live --follow
#
# The page of `recent` in the web UI draws the histograms.
name: histogram-live
params:
  port: 5170
spouts:
  readings:
    generate:
      rate: 300
      fields:
        oven: "'oven-' + string(n % 3 + 1)"
        level: 150.0 + double(n % 3) * 20.0 + math.abs(double(n % 4000) / 100.0 - 20.0)
        noise: random
        draught: random
  changes:
    tcp:
      listen: "${port}"
      parse: {format: json, fields: {name: string, query: string}}
  calls:
    drpc: {function: ovens}
bolts:
  heat:
    from: readings
    map: {set: {celsius: level + noise * 20.0 + draught * draught * 30.0}, keep: [oven]}
  recent:
    parallelism: 2
    from: {heat: {fields: [oven]}}
    histogram:
      by: [oven]
      field: celsius
      resolution: 0.5
      deviation: 20
      sliding: {size: 20s, slide: 1s}
  asked:                                          # a call needs the key in its fields, and the query in `args`
    from: calls
    map: {set: {oven: "args.split(' ')[0]", args: "args.substring(args.indexOf(' ') + 1)"}}
  queries:
    parallelism: 2
    from:
      recent: {fields: [oven]}
      asked: {fields: [oven]}
      changes: all
    histogram-query:
      by: [oven]
      queries: {hot: "210.."}
      changes: changes
      calls: asked
  out:
    from: queries
    log: {}
  reply:
    from: queries.answers
    return: {}
