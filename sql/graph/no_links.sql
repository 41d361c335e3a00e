-- The columns of `links`, for a task without a direct path.
-- No rows.
select cast(null as varchar) as path, "row" as source, "row" as target, cast(null as double) as weight
from {_index}
where false
