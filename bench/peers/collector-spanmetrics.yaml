# Counts and times spans too. The interval is shorter than the default minute, so that it passes within a trial.
connectors:
  spanmetrics: { metrics_flush_interval: 5s }
service:
  pipelines:
    traces:
      exporters: ["${env:EXPORTER}", spanmetrics]
    metrics:
      receivers: [spanmetrics]
      exporters: ["${env:EXPORTER}"]
