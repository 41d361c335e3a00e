-- A value of a would-be key that repeats, among one part in {parts} of its first column's values.
-- At most one row.
select {columns}, count(*)
from {table}
where hash({first}) % {parts} = 0
group by all
having count(*) > 1
limit 1
