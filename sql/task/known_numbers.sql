-- The numbers that are known. They enter the task here and nowhere else.
-- One row per target row that has one.
select "row", value as label
from ({labels}) as written
where value is not null
