select customer_id, name, sum(amount) as total
from {{ ref('customers') }} join {{ ref('orders') }} using (customer_id)
group by customer_id, name
