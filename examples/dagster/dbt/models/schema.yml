seeds:
  - name: orders
    columns:
      - name: order_id
        data_tests: [unique]
      - name: customer
        data_tests:
          - not_null: { config: { severity: warn } }
models:
  - name: customer_revenue
    columns:
      - name: customer
        data_tests: [not_null]
