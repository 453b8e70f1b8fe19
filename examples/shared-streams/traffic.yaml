# Makes a stream that anyone may read out of the labelled one of `positions.yaml`.
#
#   pampero labels grant anonymous privacy --downgrader traffic.blur
#   pampero submit examples/shared-streams/traffic.yaml
#   pampero streams
name: traffic
spouts:
  positions:
    labels: [privacy]      # it would inherit this anyway, if the publisher was submitted first
    subscribe: {stream: positions, fields: [driver, lat, lon, speed]}
bolts:
  blur:
    parallelism: 2
    from: positions
    downgrade:
      remove: [privacy]
      drop: [driver]
      coarsen: {lat: 0.01, lon: 0.01, speed: 10}
  shared:
    from: blur
    publish: {stream: traffic}
