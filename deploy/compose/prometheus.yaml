global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files: [rules.yaml]

scrape_configs:
  - job_name: runspan
    static_configs:
      - targets: ["runspan:4380"]
