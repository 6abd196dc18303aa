# promtool test rules alerts_test.yml
rule_files:
  - alerts.yml

# Each series has one sample a minute.
tests:
  - name: a server or a job is down for longer than a restart
    interval: 1m
    input_series:
      - {series: 'up{job="errata", instance="dead"}', values: 1 0x10}
      - {series: 'up{job="errata", instance="restarted"}', values: 1x3 0 1x5}
      - {series: 'up{job="other", instance="dead"}', values: 0x10}
      - {series: 'errata_job_up{exported_job="damaged"}', values: 0x10}
      - {series: 'errata_job_up{exported_job="restarted"}', values: 1x3 0 1x5}
    alert_rule_test:
      - alertname: ErrataDown
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: critical, job: errata, instance: dead}
            exp_annotations: {summary: dead cannot be scraped. Check the process and the token.}
      - alertname: ErrataJobOutOfService
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: critical, exported_job: damaged}
            exp_annotations: {summary: Job damaged is out of service. GET /v1/jobs gives the reason.}

  - name: no node serves a job for longer than a failover
    interval: 1m
    input_series:
      - {series: 'errata_job_served{job="errata", instance="a", exported_job="stuck"}', values: 0x10}
      - {series: 'errata_job_served{job="errata", instance="b", exported_job="stuck"}', values: 0x10}
      - {series: 'errata_job_served{job="errata", instance="a", exported_job="ownerless"}', values: 1 stale}
      - {series: 'errata_job_served{job="errata", instance="b", exported_job="ownerless"}', values: 0x10}
      - {series: 'errata_job_served{job="errata", instance="a", exported_job="served"}', values: 1x10}
      - {series: 'errata_job_served{job="errata", instance="b", exported_job="served"}', values: 0x10}
      - {series: 'errata_job_served{job="errata", instance="a", exported_job="moved"}', values: 1x3 0x6}
      - {series: 'errata_job_served{job="errata", instance="b", exported_job="moved"}', values: 0x4 1x5}
      - {series: 'errata_job_served{job="other", instance="c", exported_job="stuck"}', values: 1x10}
    alert_rule_test:
      - alertname: ErrataJobNotServed
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: critical, job: errata, exported_job: stuck}
            exp_annotations: {summary: "No node serves job stuck. Check NATS and the nodes' logs."}
          - exp_labels: {severity: critical, job: errata, exported_job: ownerless}
            exp_annotations: {summary: "No node serves job ownerless. Check NATS and the nodes' logs."}

  - name: a watermark stalls only while new events keep coming
    interval: 1m
    input_series:
      - {series: 'errata_watermark_timestamp_seconds{exported_job="stalled"}', values: 100x60}
      - {series: 'errata_events_total{exported_job="stalled", outcome="inserted"}', values: 0+5x60}
      - {series: 'errata_watermark_timestamp_seconds{exported_job="moving"}', values: 100+60x60}
      - {series: 'errata_events_total{exported_job="moving", outcome="inserted"}', values: 0+5x60}
      - {series: 'errata_watermark_timestamp_seconds{exported_job="quiet"}', values: 100x60}
      - {series: 'errata_events_total{exported_job="quiet", outcome="inserted"}', values: 7x60}
      - {series: 'errata_watermark_timestamp_seconds{exported_job="gone-quiet"}', values: 100+60x10 700x50}
      - {series: 'errata_events_total{exported_job="gone-quiet", outcome="inserted"}', values: 0+5x10 50x50}
      - {series: 'errata_watermark_timestamp_seconds{exported_job="straggler"}', values: 100x60}
      - {series: 'errata_events_total{exported_job="straggler", outcome="inserted"}', values: 7x20 8x40}
      - {series: 'errata_watermark_timestamp_seconds{exported_job="corrected"}', values: 100x60}
      - {series: 'errata_events_total{exported_job="corrected", outcome="inserted"}', values: 7x60}
      - {series: 'errata_events_total{exported_job="corrected", outcome="replaced"}', values: 0+5x60}
    promql_expr_test:
      - expr: count by (exported_job) (count_over_time(ALERTS{alertname="ErrataWatermarkStalled", alertstate="firing"}[1h])) > bool 0
        eval_time: 1h
        exp_samples:
          - {labels: '{exported_job="stalled"}', value: 1}
    alert_rule_test:
      - alertname: ErrataWatermarkStalled
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, exported_job: stalled}
            exp_annotations: {summary: "Job stalled takes events, but its watermark stands still. Read its waiting_for."}

  - name: one refusal alerts for ten minutes, and a restart does not
    interval: 1m
    input_series:
      - {series: 'errata_events_total{exported_job="late", outcome="refused"}', values: 0x4 1x20}
      - {series: 'errata_events_total{exported_job="restarted", outcome="refused"}', values: 9x4 0x20}
    alert_rule_test:
      - alertname: ErrataEventsRefused
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, exported_job: late}
            exp_annotations: {summary: Job late refused events. Its /refused lists them.}
      - {alertname: ErrataEventsRefused, eval_time: 16m}

  - name: a source stays down
    interval: 1m
    input_series:
      - {series: 'errata_source_up{exported_job="stopped"}', values: 1 0x10}
      - {series: 'errata_source_up{exported_job="restarted"}', values: 1 0 0 1x8}
    alert_rule_test:
      - alertname: ErrataSourceDown
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical, exported_job: stopped}
            exp_annotations: {summary: Job stopped cannot read its source. Its status says why.}

  - name: a sink is behind by time, and not by a count of commits
    interval: 1m
    input_series:
      - {series: 'errata_version{exported_job="busy"}', values: 5000+1000x20}
      - {series: 'errata_sink_lag_commits{exported_job="busy", sink="0"}', values: 300x20}
      - {series: 'errata_sink_lag_commits{exported_job="busy", sink="1"}', values: 1000+900x20}
      - {series: 'errata_version{exported_job="quiet"}', values: 3x20}
      - {series: 'errata_sink_lag_commits{exported_job="quiet", sink="0"}', values: 2x20}
      - {series: 'errata_sink_lag_commits{exported_job="quiet", sink="1"}', values: 0x20}
    alert_rule_test:
      - alertname: ErrataSinkBehind
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, exported_job: busy, sink: "1"}
            exp_annotations: {summary: Sink 1 of job busy is 10000 commits and over 5 minutes behind.}
          - exp_labels: {severity: warning, exported_job: quiet, sink: "0"}
            exp_annotations: {summary: Sink 0 of job quiet is 2 commits and over 5 minutes behind.}

  - name: a disk fills, or is almost full
    interval: 1m
    input_series:
      - {series: 'errata_filesystem_free_bytes{instance="filling"}', values: 300-1x60}
      - {series: 'errata_filesystem_size_bytes{instance="filling"}', values: 1000x60}
      - {series: 'errata_filesystem_free_bytes{instance="steady"}', values: 300x60}
      - {series: 'errata_filesystem_size_bytes{instance="steady"}', values: 1000x60}
      - {series: 'errata_filesystem_free_bytes{instance="roomy"}', values: 900-2x60}
      - {series: 'errata_filesystem_size_bytes{instance="roomy"}', values: 1000x60}
      - {series: 'errata_filesystem_free_bytes{instance="full"}', values: 20x60}
      - {series: 'errata_filesystem_size_bytes{instance="full"}', values: 1000x60}
    alert_rule_test:
      - alertname: ErrataDiskFilling
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: warning, instance: filling}
            exp_annotations: {summary: The data disk of filling will be full within 12 hours.}
      - alertname: ErrataDiskAlmostFull
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: critical, instance: full}
            exp_annotations: {summary: The data disk of full has 2% free.}

  - name: memory nears its limit, if there is one
    interval: 1m
    input_series:
      - {series: 'errata_active_memory_bytes{instance="tight"}', values: 900x10}
      - {series: 'errata_active_memory_limit_bytes{instance="tight"}', values: 1000x10}
      - {series: 'errata_active_memory_bytes{instance="roomy"}', values: 500x10}
      - {series: 'errata_active_memory_limit_bytes{instance="roomy"}', values: 1000x10}
      - {series: 'errata_active_memory_bytes{instance="unlimited"}', values: 900x10}
      - {series: 'errata_active_memory_limit_bytes{instance="unlimited"}', values: 0x10}
    alert_rule_test:
      - alertname: ErrataMemoryNearLimit
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, instance: tight}
            exp_annotations: {summary: "tight uses 90% of its memory limit, so its indexes leave little room for state."}
