# Replies once the request is on disk, as runspan does.
extensions:
  file_storage: { directory: ., fsync: true }
exporters:
  otlp:
    sending_queue: { storage: file_storage }
  otlphttp:
    sending_queue: { storage: file_storage }
service:
  extensions: [file_storage]
