-- The first value that names no parent, but would without regard to letter case and leading zeros.
-- At most one row.
with
    child as (select distinct cast({value} as varchar) as value from {table}),
    parent as (select distinct cast({parent_value} as varchar) as value from {parent})
select lost.value, parent.value as parent_value
from (select value from child anti join parent using (value)) as lost
join parent on ltrim(lower(parent.value), '0') = ltrim(lower(lost.value), '0')
order by all
limit 1
