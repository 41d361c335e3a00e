-- The commonest values of a column before the last target row's time, with the share of the rows that has each.
-- One row per value.
select category, share
from (
    select category, count(*) / sum(count(*)) over () as share
    from (select {value} as category, {time} as moment from {table} as own) as seen
    where moment is null or moment < {last}
    group by category
) as counted
where category is not null
order by share desc, category
limit {most}
