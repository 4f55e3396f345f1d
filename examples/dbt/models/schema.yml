version: 2
models:
  - name: customers
    columns:
      - name: customer_id
        data_tests: [unique]
      - name: email
        data_tests:
          - not_null:
              config: { severity: warn }
  - name: orders
    columns:
      - name: customer_id
        data_tests:
          - relationships:
              arguments: { to: "ref('customers')", field: customer_id }
  - name: revenue
    columns:
      - name: net
        data_tests: [not_null]
