-- A sample of the values of a text column that are not read as dates, and how many cells in all are not.
-- One row per sampled value.
select value, sum(cells) over () as unread
from (
    select value, count(*) as cells
    from (select {text} as value from {table} where {moment} is null) as unread_cells
    where value is not null and lower(value) not in ({markers})
    group by value
) as unread_values
order by md5(value)
limit {most}
