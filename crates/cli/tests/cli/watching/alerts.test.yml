# Each alert fires for the series that is bad, and for no other.

rule_files: [../../../../../deploy/monitoring/alerts.yml]

tests:
  - interval: 1m
    input_series:
      - {series: 'pampero_nimbus_leader', values: 1x10 0x30}
    promql_expr_test:
      - expr: sum without (alertstate, severity) (ALERTS{alertname="PamperoNoLeader", alertstate="firing"})
        eval_time: 30m
        exp_samples: [{labels: '{alertname="PamperoNoLeader"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'up{job="pampero", instance="bad"}', values: 0x40}
      - {series: 'up{job="pampero", instance="good"}', values: 1x40}
    promql_expr_test:
      - expr: sum without (alertstate, severity) (ALERTS{alertname="PamperoNimbusDown", alertstate="firing"})
        eval_time: 30m
        exp_samples: [{labels: '{alertname="PamperoNimbusDown", job="pampero", instance="bad"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'pampero_supervisor_connected{host="bad"}', values: 0x40}
      - {series: 'pampero_supervisor_connected{host="good"}', values: 1x40}
    promql_expr_test:
      - expr: sum without (alertstate, severity) (ALERTS{alertname="PamperoSupervisorSilent", alertstate="firing"})
        eval_time: 30m
        exp_samples: [{labels: '{alertname="PamperoSupervisorSilent", host="bad"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'pampero_topology_status{topology="bad", status="failing"}', values: 1x40}
      - {series: 'pampero_topology_status{topology="good", status="active"}', values: 1x40}
    promql_expr_test:
      - expr: sum without (alertstate, severity) (ALERTS{alertname="PamperoTopologyFailing", alertstate="firing"})
        eval_time: 30m
        exp_samples: [{labels: '{alertname="PamperoTopologyFailing", topology="bad"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'pampero_worker_restarts_total{topology="bad"}', values: 0+1x40}
      - {series: 'pampero_worker_restarts_total{topology="good"}', values: 7x40}
    promql_expr_test:
      - expr: sum without (alertstate, severity) (ALERTS{alertname="PamperoWorkerRestarting", alertstate="firing"})
        eval_time: 30m
        exp_samples: [{labels: '{alertname="PamperoWorkerRestarting", topology="bad"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'pampero_failed_total{topology="bad", component="c"}', values: 0+20x40}
      - {series: 'pampero_failed_total{topology="good", component="c"}', values: 0+5x40}
      - {series: 'pampero_acked_total{topology="bad", component="c"}', values: 0+1000x40}
      - {series: 'pampero_acked_total{topology="good", component="c"}', values: 0+1000x40}
    promql_expr_test:
      - expr: sum without (alertstate, severity) (ALERTS{alertname="PamperoTuplesFailing", alertstate="firing"})
        eval_time: 30m
        exp_samples: [{labels: '{alertname="PamperoTuplesFailing", topology="bad", component="c"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'pampero_component_capacity_ratio{topology="bad", component="c", kind="bolt"}', values: 1x40}
      - {series: 'pampero_component_capacity_ratio{topology="good", component="c", kind="bolt"}', values: 0.5x40}
    promql_expr_test:
      - expr: sum without (alertstate, severity) (ALERTS{alertname="PamperoBottleneck", alertstate="firing"})
        eval_time: 30m
        exp_samples: [{labels: '{alertname="PamperoBottleneck", topology="bad", component="c", kind="bolt"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'pampero_pending_tuples{topology="bad", component="c", kind="spout"}', values: 5x40}
      - {series: 'pampero_pending_tuples{topology="good", component="c", kind="spout"}', values: 5x40}
      - {series: 'pampero_acked_total{topology="bad", component="c", kind="spout"}', values: 9x40}
      - {series: 'pampero_acked_total{topology="good", component="c", kind="spout"}', values: 0+9x40}
    promql_expr_test:
      - expr: sum without (alertstate, severity) (ALERTS{alertname="PamperoSpoutStalled", alertstate="firing"})
        eval_time: 30m
        exp_samples: [{labels: '{alertname="PamperoSpoutStalled", topology="bad", component="c"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'pampero_source_lag_records{topology="bad", component="c"}', values: 20000+100x40}
      - {series: 'pampero_source_lag_records{topology="good", component="c"}', values: 90000-100x40}
    promql_expr_test:
      - expr: sum without (alertstate, severity) (ALERTS{alertname="PamperoSourceLagGrowing", alertstate="firing"})
        eval_time: 30m
        exp_samples: [{labels: '{alertname="PamperoSourceLagGrowing", topology="bad", component="c"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'pampero_watermark_lag_seconds{topology="bad", component="c", kind="bolt"}', values: 0+60x40}
      - {series: 'pampero_watermark_lag_seconds{topology="good", component="c", kind="bolt"}', values: 3600x40}
    promql_expr_test:
      - expr: sum without (alertstate, severity) (ALERTS{alertname="PamperoWatermarkStuck", alertstate="firing"})
        eval_time: 30m
        exp_samples: [{labels: '{alertname="PamperoWatermarkStuck", topology="bad", component="c"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'pampero_checkpoint_age_seconds{topology="bad"}', values: 900x40}
      - {series: 'pampero_checkpoint_age_seconds{topology="done"}', values: 900x40}
      - {series: 'pampero_topology_status{topology="bad", status="active"}', values: 1x40}
      - {series: 'pampero_topology_status{topology="done", status="finished"}', values: 1x40}
    promql_expr_test:
      - expr: sum without (alertstate, severity) (ALERTS{alertname="PamperoCheckpointOld", alertstate="firing"})
        eval_time: 30m
        exp_samples: [{labels: '{alertname="PamperoCheckpointOld", topology="bad"}', value: 1}]
