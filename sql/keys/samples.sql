-- Some distinct values of a column that may be a foreign key, chosen without regard to row order.
-- One row per value.
select {child} as child, cast(original as varchar) as value, count(*) as cells
from (select {value} as original from {table})
where original is not null
group by original
order by hash(original), original
limit {most}
