# etcd, two nimbuses and two supervisors on this machine, with TLS. See docs/compose.md.
#
#   docker compose up --detach --wait
#   . .pampero/env
#   pampero submit examples/word-count.yaml --wait --set input=data/book.txt
#   pampero ui

x-confined: &confined
  user: "10001:10001"
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-pampero: &pampero
  <<: *confined
  # `setup` builds it.
  image: ${PAMPERO_IMAGE:-pampero:local}
  pull_policy: never
  init: true

x-daemon: &daemon
  <<: *pampero
  restart: unless-stopped
  logging:
    driver: json-file
    options: {max-size: 20m, max-file: "5"}
  environment:
    PAMPERO_ETCD: https://etcd:2379
    PAMPERO_ETCD_WAIT: 2m
    PAMPERO_TLS: /tls
    PAMPERO_HTTP: 0.0.0.0:8080
    PAMPERO_LOG_FORMAT: ${PAMPERO_LOG_FORMAT:-text}

x-check-often: &check-often {interval: 2s, timeout: 5s, retries: 10, start_period: 1m}

x-nimbus: &nimbus
  <<: *daemon
  depends_on:
    etcd: {condition: service_healthy}
  healthcheck:
    <<: *check-often
    test: [CMD, pampero, health]

services:
  # The one container that runs as root. It has no network, and exits at once.
  setup:
    image: ${PAMPERO_IMAGE:-pampero:local}
    pull_policy: never
    build:
      context: .
      dockerfile: deploy/Dockerfile
      args:
        RUST_IMAGE: ${PAMPERO_RUST_IMAGE:-rust:1-bookworm}
        BASE_IMAGE: ${PAMPERO_BASE_IMAGE:-debian:bookworm-slim}
        PROFILE: ${PAMPERO_PROFILE:-release}
    user: root
    network_mode: none
    entrypoint: [/usr/local/lib/pampero/setup]
    environment:
      HOST_NIMBUS: 127.0.0.1:${PAMPERO_PORT_1:-6627},127.0.0.1:${PAMPERO_PORT_2:-6628}
      HOST_UI: https://localhost:${PAMPERO_HTTP_PORT_1:-8080}
    volumes:
      - ca:/setup/ca
      - etcd-tls:/setup/etcd
      - nimbus-tls:/setup/nimbus
      - supervisor-tls:/setup/supervisor
      - cli-tls:/setup/cli
      - etcd:/setup/etcd-data
      - ./.pampero:/setup/host
      - ./data:/data

  etcd:
    <<: *confined
    image: ${PAMPERO_ETCD_IMAGE:-quay.io/coreos/etcd:v3.5.28}
    restart: unless-stopped
    depends_on:
      setup: {condition: service_completed_successfully}
    command:
      - etcd
      - --data-dir=/var/lib/etcd/data
      - --auto-compaction-retention=1h
      - --listen-client-urls=https://0.0.0.0:2379
      - --advertise-client-urls=https://etcd:2379
      # Only the daemons' certificates are good here, not users' or workers'.
      - --client-cert-auth
      - --trusted-ca-file=/tls/ca.crt
      - --cert-file=/tls/tls.crt
      - --key-file=/tls/tls.key
    environment:
      ETCDCTL_ENDPOINTS: https://127.0.0.1:2379
      ETCDCTL_CACERT: /tls/ca.crt
      ETCDCTL_CERT: /tls/tls.crt
      ETCDCTL_KEY: /tls/tls.key
    healthcheck:
      <<: *check-often
      test: [CMD, etcdctl, endpoint, health]
    volumes: [etcd:/var/lib/etcd, "etcd-tls:/tls:ro"]

  nimbus-1:
    <<: *nimbus
    command: [nimbus, "--listen=0.0.0.0:6627", --advertise=nimbus-1, --dir=/var/lib/pampero, --checkpoints=/checkpoints]
    ports: ["127.0.0.1:${PAMPERO_PORT_1:-6627}:6627", "127.0.0.1:${PAMPERO_HTTP_PORT_1:-8080}:8080"]
    volumes: [nimbus-1:/var/lib/pampero, "nimbus-tls:/tls:ro"]

  nimbus-2:
    <<: *nimbus
    command: [nimbus, "--listen=0.0.0.0:6627", --advertise=nimbus-2, --dir=/var/lib/pampero, --checkpoints=/checkpoints]
    ports: ["127.0.0.1:${PAMPERO_PORT_2:-6628}:6627", "127.0.0.1:${PAMPERO_HTTP_PORT_2:-8081}:8080"]
    volumes: [nimbus-2:/var/lib/pampero, "nimbus-tls:/tls:ro"]

  supervisor:
    <<: *daemon
    deploy: {replicas: 2}
    depends_on:
      nimbus-1: {condition: service_healthy}
      nimbus-2: {condition: service_healthy}
    entrypoint: [/usr/local/lib/pampero/supervisor]
    command: [--slots=6700-6703, --health-port=6699]
    # Its workers have 12 s to close.
    stop_grace_period: 20s
    healthcheck:
      <<: *check-often
      test: [CMD-SHELL, "pampero health $$(hostname -i | cut -d ' ' -f 1):6699"]
    volumes:
      - supervisors:/var/lib/pampero
      - supervisor-tls:/tls:ro
      - checkpoints:/checkpoints
      # The CLI makes paths absolute, so the folder is at the host's own path too.
      - ./data:${PWD:-/host}/data
      - ./data:/data

  # For a host with no `pampero` of its own: docker compose run --rm cli list
  cli:
    <<: *pampero
    profiles: [cli]
    working_dir: /
    environment:
      PAMPERO_NIMBUS: nimbus-1,nimbus-2
      PAMPERO_UI_URL: https://localhost:${PAMPERO_HTTP_PORT_1:-8080}
      PAMPERO_TLS: /tls
    volumes:
      - cli-tls:/tls:ro
      - ./data:/data:ro
      - ./examples:/examples:ro
      - ./.pampero/bin:/.pampero/bin:ro

volumes:
  ca:
  checkpoints:
  cli-tls:
  etcd:
  etcd-tls:
  nimbus-1:
  nimbus-2:
  nimbus-tls:
  supervisor-tls:
  supervisors:
