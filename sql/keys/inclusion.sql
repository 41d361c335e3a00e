-- How much of each sampled column is found in one unique column: as it is spelled, and loosely, which is without
-- regard to letter case and leading zeros.
-- One row per sampled column that has any value in it, if only loosely.
select
    child,
    count(*) as sampled,
    count(*) filter (where exact) as found,
    coalesce(sum(cells) filter (where exact), 0) / sum(cells) as share_of_rows,
    count(exact) as found_loosely
from (
    select child, cells, bool_or(parent.value = sample.value) as exact
    from {samples} as sample
    left join (select cast({value} as varchar) as value from {table}) as parent
        on ltrim(lower(parent.value), '0') = ltrim(lower(sample.value), '0')
    group by child, sample.value, cells
)
group by child
having count(exact) > 0
