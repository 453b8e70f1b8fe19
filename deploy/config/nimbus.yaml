# /etc/pampero/nimbus.yaml. The keys are the flags of `pampero nimbus`, which beat them.
# Put addresses in the place of the words in capitals.

# Where it serves clients, supervisors and the other nimbuses.
listen: 0.0.0.0:6627
# The address at which the other hosts reach this one.
advertise: THIS_HOST
# Where it serves the web UI, the REST API, metrics and DRPC over HTTPS, or `off`. Give 0.0.0.0:8080 for
# browsers, Prometheus and callers on other hosts.
#http: 127.0.0.1:8080
# Names that callers use for it, besides its addresses and those in its certificate.
#http-hosts: [pampero.example.com]

# The uploads. Back them up with etcd.
dir: /var/lib/pampero-nimbus

# Where topologies that name no store keep their checkpoints: a folder that every supervisor's host
# mounts, or a bucket. Without it, they are refused on several hosts.
#checkpoints: s3://BUCKET/PREFIX

# The members of etcd. A call that fails moves on to the next.
etcd: [https://HOST1:2379, https://HOST2:2379, https://HOST3:2379]
etcd-user: nimbus
etcd-password-file: /etc/pampero/nimbus/etcd-password
# For several clusters in one etcd.
#etcd-prefix: /pampero
# For an etcd with a CA of its own: a folder with its ca.crt, and with tls.crt and tls.key if it asks.
#etcd-tls: /etc/pampero/etcd-client
# How long to wait for etcd at start. Later outages are waited out.
etcd-wait: 30days

# From `pampero certs issue`. It is read again when it changes.
tls: /etc/pampero/nimbus

# text or json.
#log-format: text
