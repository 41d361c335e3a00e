-- The few lowest and highest numbers of a column, and how many cells have each.
-- One row per number.
with counted as (
    select value, count(*) as cells
    from (select {number} as value from {table}) as numbers
    where value is not null
    group by value
)
(select value, cells from counted order by value limit {most})
union
(select value, cells from counted order by value desc limit {most})
