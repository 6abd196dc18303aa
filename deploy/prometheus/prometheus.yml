# Paths are relative to this file.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  # Leave honor_labels off. Prometheus then keeps `job` for this name and stores an Errata
  # job's name as `exported_job`, which the rules and the dashboard expect.
  - job_name: errata
    # The server's --read-token. Remove these two lines if it has no tokens.
    authorization:
      credentials_file: read.token
    # For a server with TLS, add `scheme: https`.
    static_configs:
      - targets: ["127.0.0.1:8080"]
