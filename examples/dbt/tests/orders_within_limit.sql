-- Fails with --vars '{order_limit: 100}'.
select * from {{ ref('orders') }} where amount > {{ var('order_limit', 1000) }}
