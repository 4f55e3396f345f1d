apiVersion: 1
providers:
  - name: runspan
    folder: runspan
    type: file
    options:
      path: /etc/grafana/dashboards
