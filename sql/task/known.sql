-- The labels that are known. They enter the task here and nowhere else.
-- One row per labeled target row.
select "row", label
from ({labels}) as written
where label not in ({missing})
