# Scrapes sigchart and evaluates its alert rules:
#
#   prometheus --config.file deploy/prometheus.yml
#
# sigchart.key, beside this file, holds a key with the role `read` that covers every site.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: sigchart
    authorization:
      credentials_file: sigchart.key
    static_configs:
      # List each replica, never a load balancer: each has its own counters.
      - targets: ["127.0.0.1:8000"]
