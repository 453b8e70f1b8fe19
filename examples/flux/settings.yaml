config:
  topology.max.spout.pending: 100
  topology.worker.childopts: -Xmx1g
