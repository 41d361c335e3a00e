-- A sample of a column's different numbers, the same on every engine, and how many cells have each.
-- One row per sampled number.
select value, count(*) as cells
from (select cast({number} as double) as value from {table}) as numbers
where value is not null
group by value
order by md5(cast(cast(value as double) as varchar))
limit {most}
