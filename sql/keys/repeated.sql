-- The first value of a would-be key that is missing or is on several rows.
-- At most one row.
select value, count(*) as cells
from (select {value} as value from {table})
group by value
having count(*) > 1 or value is null
order by value
limit 1
