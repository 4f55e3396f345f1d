# The addresses are those of deploy/compose. The dashboards go by the uids.
apiVersion: 1
datasources:
  - name: runspan Postgres
    uid: runspan-postgres
    type: grafana-postgresql-datasource
    access: proxy
    url: postgres:5432
    user: runspan_grafana
    jsonData:
      database: runspan
      sslmode: disable
      postgresVersion: 1500
      maxOpenConns: 5
    secureJsonData:
      password: $GRAFANA_DB_PASSWORD

  - name: runspan Prometheus
    uid: runspan-prometheus
    type: prometheus
    access: proxy
    url: http://prometheus:9090
    jsonData:
      # Prometheus's scrape interval, from which Grafana works out $__rate_interval.
      timeInterval: 5s

  - name: runspan Tempo
    uid: runspan-tempo
    type: tempo
    access: proxy
    url: http://tempo:3200

  - name: runspan Jaeger
    uid: runspan-jaeger
    type: jaeger
    access: proxy
    url: http://jaeger:16686
