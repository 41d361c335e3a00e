-- How a foreign key is used: the rows that name no parent, and how many rows share a parent with a typical row.
-- One row.
select
    {number} as number,
    coalesce(sum(cells) filter (where parent.value is null), 0) as dangling,
    coalesce(sum(cells * cells) / sum(cells), 1) as fan_out,
    coalesce(sum(cells), 0) as cells
from (
    select value, cast(count(*) as double) as cells
    from (select {value} as value from {table})
    where value is not null
    group by value
) as child
left join (select distinct {parent_value} as value from {parent}) as parent on parent.value = child.value
