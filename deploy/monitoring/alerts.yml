# Alerts for Pampero. The thresholds are a start: a topology whose checkpoints are rare, or whose event time is
# not the wall clock's, needs its own.

groups:
  - name: pampero
    rules:
      - alert: PamperoNoLeader
        expr: absent(pampero_nimbus_leader == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No nimbus is leading, or none can be scraped"
          description: "Tuples still flow, but nothing is rescheduled. Run `pampero doctor`."
      - alert: PamperoNimbusDown
        expr: up{job="pampero"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The nimbus at {{ $labels.instance }} cannot be scraped"
          description: "Run `pampero doctor`, and check that the certificate of Prometheus has not expired."
      - alert: PamperoSupervisorSilent
        expr: pampero_supervisor_connected == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The supervisor on {{ $labels.host }} is not reporting"
          description: "Run `pampero doctor`."
      - alert: PamperoTopologyFailing
        expr: max by (topology) (pampero_topology_status{status=~"failing|waiting|starting"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.topology }} is not running"
          description: "Run `pampero why {{ $labels.topology }}`."
      - alert: PamperoWorkerRestarting
        expr: sum by (topology) (increase(pampero_worker_restarts_total[15m])) >= 3
        labels: {severity: warning}
        annotations:
          summary: "The workers of {{ $labels.topology }} keep restarting"
          description: "Run `pampero why {{ $labels.topology }}`."
      - alert: PamperoTuplesFailing
        expr: |
          sum by (topology, component) (rate(pampero_failed_total[5m]))
            > 0.01 * sum by (topology, component) (rate(pampero_acked_total[5m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Over 1% of the tuples of {{ $labels.component }} in {{ $labels.topology }} fail"
          description: "Run `pampero why {{ $labels.topology }}`."
      - alert: PamperoBottleneck
        expr: pampero_component_capacity_ratio{kind="bolt"} > 0.9
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.component }} in {{ $labels.topology }} is at its limit"
          description: "Run `pampero why {{ $labels.topology }}`."
      - alert: PamperoSpoutStalled
        expr: |
          sum by (topology, component) (pampero_pending_tuples{kind="spout"}) > 0
            and sum by (topology, component) (rate(pampero_acked_total{kind="spout"}[5m])) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No tuple of {{ $labels.component }} in {{ $labels.topology }} is being acked"
          description: "Run `pampero why {{ $labels.topology }}`."
      - alert: PamperoSourceLagGrowing
        expr: |
          sum by (topology, component) (deriv(pampero_source_lag_records[10m])) > 0
            and sum by (topology, component) (pampero_source_lag_records) > 10000
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.component }} in {{ $labels.topology }} is falling behind its source"
          description: "Run `pampero why {{ $labels.topology }}`."
      - alert: PamperoWatermarkStuck
        expr: max by (topology, component) (deriv(pampero_watermark_lag_seconds{kind="bolt"}[5m])) > 0.95
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The watermark of {{ $labels.component }} in {{ $labels.topology }} is not moving"
          description: "Run `pampero why {{ $labels.topology }}`."
      - alert: PamperoCheckpointOld
        expr: |
          pampero_checkpoint_age_seconds > 600
            and on (topology) pampero_topology_status{status=~"active|failing"}
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.topology }} has had no checkpoint for ten minutes"
          description: "Run `pampero why {{ $labels.topology }}`."
