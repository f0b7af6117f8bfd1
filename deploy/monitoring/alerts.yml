# For a scrape job named memgov. Every web server reports the same figures, hence max and min.
groups:
  - name: memgov-instance
    rules:
      - alert: MemgovDown
        expr: up{job="memgov"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer, or refuses the metrics token."
      - alert: MemgovDependencyDown
        expr: min by (name) (memgov_dependency_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "memgov cannot reach its {{ $labels.name }}."
      - alert: MemgovSchedulerSilent
        expr: time() - max(memgov_scheduler_pulse_timestamp_seconds) > 300
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No scheduled task finishes. Check Celery beat and the workers.
      - alert: MemgovWorkerSilent
        expr: time() - max by (queue) (memgov_worker_pulse_timestamp_seconds) > 600
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No worker finishes the scheduled tasks of the queue {{ $labels.queue }}."
      - alert: MemgovServerErrors
        expr: >
          sum(rate(memgov_request_duration_seconds_count{status="5xx"}[5m]))
          / sum(rate(memgov_request_duration_seconds_count[5m])) > 0.01
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests fail."
      - alert: MemgovSearchSlow
        expr: >
          histogram_quantile(0.95, sum by (le, route) (
            rate(memgov_request_duration_seconds_bucket{route=~"/api/v1/search|/mem0/v./memories/search|/mcp"}[5m])
          )) > 0.25
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "On {{ $labels.route }}, one request in twenty takes over {{ $value | humanizeDuration }}."

  - name: memgov-tenants
    rules:
      - alert: MemgovErasureStuck
        expr: max by (tenant) (memgov_erasure_lag_seconds) > 3600
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "An erasure of {{ $labels.tenant }} is unfinished after an hour. Check the workers."
      - alert: MemgovRequestOverdue
        expr: max by (tenant) (memgov_overdue_requests) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "An erasure request of {{ $labels.tenant }} is past its legal deadline."
      - alert: MemgovSweepLate
        expr: max by (tenant) (memgov_sweep_lag_seconds) > 6 * 3600
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The daily sweep of {{ $labels.tenant }} is {{ $value | humanizeDuration }} late."
      - alert: MemgovQuotaNearlyFull
        expr: max by (tenant) (memgov_memories / memgov_max_memories) >= 0.95
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: "Sweeps do not make room for {{ $labels.tenant }}. See the last one's shortfall."
      - alert: MemgovReviewsWaiting
        expr: max by (tenant) (memgov_review_queue_age_seconds) > 14 * 86400
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "A review of {{ $labels.tenant }} has waited for {{ $value | humanizeDuration }}."
      - alert: MemgovHitRateLow
        expr: max by (tenant) (memgov_hit_ratio < 0.85 and memgov_recent_recalls >= 100)
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: "The hit rate of {{ $labels.tenant }} is {{ $value | humanizePercentage }}."
      - alert: MemgovRegretHigh
        expr: max by (tenant) (memgov_regret_ratio > 0.01 and memgov_recent_recalls >= 100)
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: "Agents of {{ $labels.tenant }} often miss memories. Replay a gentler policy."
      - alert: MemgovMemoriesStale
        expr: max by (tenant) (memgov_freshness_ratio) < 0.7
        for: 1d
        labels: {severity: info}
        annotations:
          summary: "Much of what {{ $labels.tenant }} holds is near its expiry."
