select (select sum(total) from {{ ref('customer_totals') }}) - (select sum(amount) from {{ ref('refunds') }}) as net,
       (select count(*) from {{ ref('large_orders') }}) as large_orders
