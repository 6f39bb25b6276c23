global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files: [rules.yml]

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["alertmanager:9093"]

scrape_configs:
  # One job for the workers of a config file: the rules add up by job and monitor.
  - job_name: theta
    dns_sd_configs:
      - names: [worker, page]
        type: A
        port: 9471
        refresh_interval: 5s
