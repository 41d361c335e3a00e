-- The columns of a path's summary, so that a union of summaries is valid even if there is none.
-- No rows.
select
    "row", 0 as attribute, cast(null as varchar) as category, cast(0 as double) as n,
    cast(0 as decimal(38, 12)) as total, cast(0 as double) as low, cast(0 as double) as high
from {_index}
where false
