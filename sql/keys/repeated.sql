-- The first value of a would-be key that is on several rows, or is missing where that is not allowed.
-- At most one row.
select value, count(*) as cells
from (select {value} as value from {table})
where value is not null or not {blanks_allowed}
group by value
having count(*) > 1 or value is null
order by value
limit 1
