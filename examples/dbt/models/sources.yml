version: 2
sources:
  - name: crm
    schema: main
    tables:
      - name: raw_customers
        config:
          loaded_at_field: exported_at
          freshness:
            warn_after: { count: 1, period: day }
