# /etc/pampero/supervisor.yaml. The keys are the flags of `pampero supervisor`, which beat them.
# Put addresses in the place of the words in capitals.

# The address at which the other hosts reach this one. Its workers listen on it, so it cannot be a
# name that this host resolves to loopback, as Debian does the host's own.
advertise: THIS_HOST
# One port for each worker.
slots: 6700-6703
health-port: 6699

# Its id, cached uploads, and the workers' logs.
dir: /var/lib/pampero-supervisor
# What is kept of each worker's log, and of its output.
#log-limit: 64MiB

# Topologies are code. This user cannot read the daemons' keys.
worker-user: pampero-worker
# The most that one worker may allocate.
worker-memory: 4GiB
#worker-certificate-life: 1h

# What the scheduler may give out. The default is all that the host has.
#cpu: 8
#memory: 16GiB

# The members of etcd. A call that fails moves on to the next.
etcd: [https://HOST1:2379, https://HOST2:2379, https://HOST3:2379]
etcd-user: supervisor
etcd-password-file: /etc/pampero/supervisor/etcd-password
# For several clusters in one etcd.
#etcd-prefix: /pampero
# For an etcd with a CA of its own: a folder with its ca.crt, and with tls.crt and tls.key if it asks.
#etcd-tls: /etc/pampero/etcd-client
# How long to wait for etcd at start. Later outages are waited out.
etcd-wait: 30days

# From `pampero certs issue`. It is read again when it changes.
tls: /etc/pampero/supervisor

# text or json.
#log-format: text
