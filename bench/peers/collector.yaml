# Relays from memory. The other files here are laid over it.
receivers:
  otlp:
    protocols:
      grpc: { endpoint: "${env:GRPC_ADDRESS}" }
      http: { endpoint: "${env:HTTP_ADDRESS}" }
exporters:
  # Neither side compresses: gzip is the Collector's default, and would be most of its CPU time.
  # Batching is in the queue, since the batch processor would acknowledge spans before they are stored.
  otlp:
    endpoint: ${env:SINK_ADDRESS}
    tls: { insecure: true }
    compression: none
    sending_queue: &queue
      queue_size: 10000
      block_on_overflow: true
      batch: {}
  otlphttp:
    endpoint: http://${env:SINK_ADDRESS}
    compression: none
    sending_queue: *queue
service:
  telemetry:
    metrics: { level: none }
    logs: { level: warn }
  pipelines:
    traces:
      receivers: [otlp]
      exporters: ["${env:EXPORTER}"]
