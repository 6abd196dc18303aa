groups:
  - name: errata
    rules:
      - alert: ErrataDown
        expr: up{job="errata"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped. Check the process and the token."

      - alert: ErrataJobOutOfService
        expr: errata_job_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Job {{ $labels.exported_job }} is out of service. GET /v1/jobs gives the reason."

      # Every node of a cluster reports every job, and only the node that serves it reports 1.
      - alert: ErrataJobNotServed
        expr: max by (job, exported_job) (errata_job_served) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No node serves job {{ $labels.exported_job }}. Check NATS and the nodes' logs."

      # `for` is longer than the range, so that one burst of old events does not fire it.
      - alert: ErrataWatermarkStalled
        expr: |
          changes(errata_watermark_timestamp_seconds[10m]) == 0
          and ignoring (outcome) increase(errata_events_total{outcome="inserted"}[10m]) > 0
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: "Job {{ $labels.exported_job }} takes events, but its watermark stands still. Read its waiting_for."

      - alert: ErrataEventsRefused
        expr: sum without (outcome) (increase(errata_events_total{outcome="refused"}[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Job {{ $labels.exported_job }} refused events. Its /refused lists them."

      - alert: ErrataSourceDown
        expr: errata_source_up == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Job {{ $labels.exported_job }} cannot read its source. Its status says why."

      # A busy sink always lags a little, so this asks how old its oldest undelivered commit is.
      - alert: ErrataSinkBehind
        expr: errata_sink_lag_commits > ignoring (sink) group_left () (errata_version - errata_version offset 5m)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Sink {{ $labels.sink }} of job {{ $labels.exported_job }} is {{ $value }} commits and over 5 minutes behind."

      - alert: ErrataDiskFilling
        expr: |
          errata_filesystem_free_bytes / errata_filesystem_size_bytes < 0.4
          and predict_linear(errata_filesystem_free_bytes[1h], 12 * 3600) < 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The data disk of {{ $labels.instance }} will be full within 12 hours."

      - alert: ErrataDiskAlmostFull
        expr: errata_filesystem_free_bytes / errata_filesystem_size_bytes < 0.05
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The data disk of {{ $labels.instance }} has {{ $value | humanizePercentage }} free."

      - alert: ErrataMemoryNearLimit
        expr: errata_active_memory_bytes / (errata_active_memory_limit_bytes > 0) > 0.85
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} uses {{ $value | humanizePercentage }} of its memory limit, so its indexes leave little room for state."
