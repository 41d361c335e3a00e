-- How many values each column of a table has, and how large they are. Whole numbers are summed, which is exact.
-- One row per (whether the row is to be predicted, whether it is late).
select is_asked, is_late, count(*) as size, {sums}
from (select {is_asked} as is_asked, coalesce({day} > {after}, false) as is_late, {values} from {table}) as measured
group by is_asked, is_late
