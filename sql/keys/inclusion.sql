-- How much of each sampled column is found in one unique column.
-- One row per sampled column that has any value in it.
select
    child,
    count(parent.value) as found,
    count(*) as sampled,
    sum(cells) filter (where parent.value is not null) / sum(cells) as share_of_rows
from {samples} as sample
left join (select distinct cast({value} as varchar) as value from {table}) as parent on parent.value = sample.value
group by child
having count(parent.value) > 0
