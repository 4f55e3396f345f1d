# What the benchmark's OpenTelemetry Collector is made of. install.sh takes the version from here.
dist:
  name: otelcol
  version: 0.140.0
  output_path: ./source
receivers:
  - gomod: go.opentelemetry.io/collector/receiver/otlpreceiver v0.140.0
exporters:
  - gomod: go.opentelemetry.io/collector/exporter/otlpexporter v0.140.0
  - gomod: go.opentelemetry.io/collector/exporter/otlphttpexporter v0.140.0
extensions:
  - gomod: github.com/open-telemetry/opentelemetry-collector-contrib/extension/storage/filestorage v0.140.0
connectors:
  - gomod: github.com/open-telemetry/opentelemetry-collector-contrib/connector/spanmetricsconnector v0.140.0
providers:
  - gomod: go.opentelemetry.io/collector/confmap/provider/fileprovider v1.46.0
  - gomod: go.opentelemetry.io/collector/confmap/provider/envprovider v1.46.0
