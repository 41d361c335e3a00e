-- Each row's place in key order, which is its place in the learners' matrices, and its time if the task has one.
-- One row per target row.
select {id} as "row", cast(row_number() over (order by {order}) - 1 as integer) as position, {time} as moment
from {rows} as own
