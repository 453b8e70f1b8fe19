# Publishes the positions of simulated vans, with the label `privacy`. `traffic.yaml` reads them.
#
#   pampero labels grant anonymous privacy        # with TLS, an admin grants it to your certificate's name
#   pampero submit examples/shared-streams/positions.yaml
name: positions
spouts:
  gps:
    labels: [privacy]
    generate:
      rate: 20
      fields:
        driver: "['Ana', 'Bo', 'Cy'][n % 3]"
        lat: 43.72 + random * 0.03
        lon: 7.40 + random * 0.04
        speed: int(random * 50.0)
bolts:
  shared:
    from: gps
    publish: {stream: positions}
