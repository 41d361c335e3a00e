-- How many cells each way of reading a date can read, over all distinct values or a sample of them.
-- One row.
select {counts}
from (
    select value, count(*) as cells
    from (select {value} as value from {table})
    group by value
    order by md5(value)
    limit {most}
)
