# Each case looks at every alert that fires, so it also shows that the others do not.
rule_files: [alerts.yml]

tests:
  - name: a healthy service, with brief trouble, client errors and a failing probe
    interval: 1m
    input_series:
      - {series: 'up{job="ear", instance="a"}', values: 1x5 0 1x40}
      - {series: 'ear_http_requests_total{instance="a", route="/v1/answers", status="200"}', values: 0+100x45}
      - {series: 'ear_http_requests_total{instance="a", route="/v1/answers", status="404"}', values: 0+50x45}
      - {series: 'ear_http_requests_total{instance="a", route="/v1/answers", status="429"}', values: 0+10x45}
      - {series: 'ear_http_requests_total{instance="a", route="/v1/answers", status="500"}', values: 0+5x45}
      - {series: 'ear_http_requests_total{instance="a", route="/readyz", status="503"}', values: 0+50x45}
      - {series: 'ear_queue_wait_seconds_bucket{le="40.96"}', values: 0+95x45}
      - {series: 'ear_queue_wait_seconds_bucket{le="81.92"}', values: 0+100x45}
      - {series: 'ear_queue_wait_seconds_bucket{le="+Inf"}', values: 0+100x45}
      - {series: 'ear_store_errors_total{kind="unavailable"}', values: 0x5 9x40}
      - {series: 'ear_store_errors_total{kind="full"}', values: 3x45}
      - {series: 'ear_store_errors_total{kind="other"}', values: 3x45}
      - {series: 'ear_jobs{state="queued"}', values: 9x45}
      - {series: 'ear_jobs{state="running"}', values: 0x5 1x40}
      - {series: ear_jobs_failed_total, values: 3x10 0x35}
      - {series: ear_jobs_taken_over_total, values: 3x45}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[45m])', eval_time: 45m, exp_samples: []}

  - name: one replica dies, and the other takes its job over
    interval: 1m
    input_series:
      - {series: 'up{job="ear", instance="a"}', values: 1 0x9}
      - {series: 'up{job="ear", instance="b"}', values: 1x10}
      - {series: ear_jobs_taken_over_total, values: 0 0 1x8}
    promql_expr_test:
      - expr: &firing count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="EarReplicaDown", instance="a"}', value: 1}
          - {labels: '{alertname="EarJobsTakenOver"}', value: 1}
    alert_rule_test:
      - alertname: EarReplicaDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, job: ear, instance: a}
            exp_annotations: {summary: a does not answer. The end of its log says why.}

  - name: no replica is found at all
    interval: 1m
    input_series:
      - {series: 'up{job="other"}', values: 1x10}
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="EarDown"}', value: 1}

  - name: the database is lost, and comes back
    interval: 1m
    input_series:
      - {series: 'up{job="ear", instance="a"}', values: 1x30}
      - {series: 'ear_store_errors_total{instance="a", kind="unavailable"}', values: 0+10x15 150x15}
      - {series: 'ear_http_requests_total{instance="a", route="/v1/answers", status="200"}', values: 0+90x30}
      - {series: 'ear_http_requests_total{instance="a", route="/v1/answers", status="503"}', values: 0+10x15 150x15}
    promql_expr_test:
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="EarDatabaseLost", instance="a"}', value: 1}
          - {labels: '{alertname="EarRequestsFail", instance="a"}', value: 1}
      - {expr: *firing, eval_time: 25m, exp_samples: []}

  - name: a single full disk, other error or failed job is enough
    interval: 1m
    input_series:
      - {series: 'up{job="ear", instance="a"}', values: 1x10}
      - {series: 'ear_store_errors_total{instance="a", kind="full"}', values: 0 0 1x8}
      - {series: 'ear_store_errors_total{instance="b", kind="other"}', values: 0 0 1x8}
      - {series: ear_jobs_failed_total, values: 0 0 1x8}
    promql_expr_test:
      - expr: *firing
        eval_time: 3m
        exp_samples:
          - {labels: '{alertname="EarDatabaseFull", instance="a"}', value: 1}
          - {labels: '{alertname="EarDatabaseErrors", instance="b"}', value: 1}
          - {labels: '{alertname="EarJobsFailed"}', value: 1}

  - name: more work than the model can do
    interval: 1m
    input_series:
      - {series: 'up{job="ear", instance="a"}', values: 1x30}
      - {series: 'ear_http_requests_total{instance="a", route="/v1/answers", status="200"}', values: 0+80x30}
      - {series: 'ear_http_requests_total{instance="a", route="/v1/answers", status="429"}', values: 0+20x30}
      - {series: 'ear_queue_wait_seconds_bucket{le="40.96"}', values: 0+50x30}
      - {series: 'ear_queue_wait_seconds_bucket{le="81.92"}', values: 0+100x30}
      - {series: 'ear_queue_wait_seconds_bucket{le="+Inf"}', values: 0+100x30}
      - {series: 'ear_jobs{instance="a", state="queued"}', values: 4x30}
      - {series: 'ear_jobs{instance="a", state="running"}', values: 0x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 25m
        exp_samples:
          - {labels: '{alertname="EarRequestsRefused"}', value: 1}
          - {labels: '{alertname="EarQueueSlow"}', value: 1}
          - {labels: '{alertname="EarJobsStuck"}', value: 1}

  - name: a document that cannot be indexed
    interval: 1m
    input_series:
      - {series: 'up{job="ear", instance="a"}', values: 1x5}
      - {series: 'ear_index_failures_total{instance="a"}', values: 0 0 1 1 1}
    promql_expr_test:
      - expr: *firing
        eval_time: 3m
        exp_samples:
          - {labels: '{alertname="EarIndexingFailed"}', value: 1}
