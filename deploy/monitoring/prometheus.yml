# Scrapes a Pampero cluster that has TLS. See docs/monitoring.md. Give Prometheus a certificate of its own:
#
#   pampero certs issue prometheus --role viewer --out /etc/prometheus/pampero
#
# For `pampero dev`, leave out `scheme` and `tls_config`, and use the target 127.0.0.1:8080.

rule_files: [alerts.yml]

scrape_configs:
  - job_name: pampero
    scrape_interval: 15s
    scheme: https
    tls_config:
      ca_file: pampero/ca.crt
      cert_file: pampero/tls.crt
      key_file: pampero/tls.key
    static_configs:
      # Every nimbus's --http, by a name or address that is in its certificate. Only the leader has
      # topologies' metrics, so nothing is counted twice.
      - targets: ["HOST1:8080", "HOST2:8080"]
