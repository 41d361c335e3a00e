-- Whether a would-be key repeats among one part in {parts} of its first column's values.
-- At most one row.
select true
from (select {columns} from {table} where hash({first}) % {parts} = 0)
group by all
having count(*) > 1
limit 1
