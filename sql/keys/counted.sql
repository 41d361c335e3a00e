-- The different values of some columns as text, and how many rows have each. Of a large table, some are enough.
-- One row per (column, value).
select number, cast(value as varchar) as value, count(*) as cells
from ({cells}) as cells
where value is not null
group by number, cells.value
{limit}
