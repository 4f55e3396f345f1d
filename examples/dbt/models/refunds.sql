-- Fails until refunds.csv has been delivered.
select order_id, amount from 'refunds.csv'
