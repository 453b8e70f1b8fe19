# Reads the traffic sensors of one district, which a line over TCP changes.
#
#   pampero sources load examples/sources/city.ttl
#   pampero submit examples/sources/discover.yaml
#   echo hill > /dev/tcp/127.0.0.1/5171           # in bash
#   pampero logs discover --follow
name: discover
params:
  port: 5171
  output: "-"
spouts:
  sensors:
    discover:
      query: |
        PREFIX : <urn:city:>
        SELECT ?source ?lat { ?source a :TrafficSensor ; :in :harbour ; geo:lat ?lat }
      fields: [speed, lat]
  districts:
    tcp: {listen: "${port}"}
bolts:
  plain:                                          # only a name may go into the query
    from: districts
    filter: value.matches('^[a-z0-9-]+$')
  queries:
    from: plain
    map:
      set:
        query: "'PREFIX : <urn:city:> SELECT ?source ?lat { ?source a :TrafficSensor ; :in :' + value + ' ; geo:lat ?lat }'"
  interest:
    from: queries
    refine: {spout: sensors, field: query}
  out:
    from: sensors
    write: {path: "${output}", format: jsonl}
