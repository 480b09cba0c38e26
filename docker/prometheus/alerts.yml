# For a scrape job named `ear`, with each replica as a target of its own.
groups:
  - name: ear
    rules:
      - alert: EarReplicaDown
        expr: up{job="ear"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer. The end of its log says why."

      - alert: EarDown
        expr: absent(up{job="ear"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No replica answers.

      - alert: EarDatabaseLost
        expr: increase(ear_store_errors_total{kind="unavailable"}[2m]) > 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach its database. It needs no restart once that is back."

      - alert: EarDatabaseFull
        expr: increase(ear_store_errors_total{kind="full"}[10m]) > 0
        labels: {severity: critical}
        annotations:
          summary: The database's disk is full. Free some space, or lower --retention-days.

      - alert: EarDatabaseErrors
        expr: increase(ear_store_errors_total{kind="other"}[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} had an error from its database. Its log has the cause."

      - alert: EarRequestsFail
        expr: |
          sum by (instance) (rate(ear_http_requests_total{route=~"/v1/.*", status=~"5.."}[5m]))
            / sum by (instance) (rate(ear_http_requests_total{route=~"/v1/.*"}[5m])) > 0.05
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} fails over 5% of its requests."

      - alert: EarRequestsRefused
        expr: |
          sum(rate(ear_http_requests_total{route=~"/v1/.*", status="429"}[5m]))
            / sum(rate(ear_http_requests_total{route=~"/v1/.*"}[5m])) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over 10% of requests get 429. The queue is full, or a key is at its limit.

      - alert: EarQueueSlow
        expr: histogram_quantile(0.9, sum by (le) (rate(ear_queue_wait_seconds_bucket[15m]))) > 60
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: One question in ten waits over a minute for the model.

      # Every replica reports the same jobs, those in the database.
      - alert: EarJobsStuck
        expr: max(ear_jobs{state="queued"}) > 0 and max(ear_jobs{state="running"}) == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Background jobs wait, and no replica runs one.

      - alert: EarJobsFailed
        expr: sum(increase(ear_jobs_failed_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A background job failed. Its answer gives the cause.

      - alert: EarJobsTakenOver
        expr: sum(increase(ear_jobs_taken_over_total[15m])) > 0
        labels: {severity: info}
        annotations:
          summary: A job's lease ran out, so a replica died or stalled. The job was claimed again.

      - alert: EarIndexingFailed
        expr: sum(increase(ear_index_failures_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A document could not be indexed. The log names it, and it is tried again.
