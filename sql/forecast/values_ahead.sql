-- How many values a column has in the rows ahead, on how many dates, and the share of the past rows with one of those.
-- A blank counts as a value.
-- One row.
with dated as (select coalesce('=' || {value}, '') as value, {day} as day from {table} as own),
ahead as (
    select min(value) as value, case when min(value) = max(value) then 1 else 2 end as values_ahead, count(distinct day) as dates_ahead
    from dated
    where day >= {end}
)
select
    max(values_ahead) as values_ahead,
    max(dates_ahead) as dates_ahead,
    avg(case when dated.value = ahead.value then 1.0 else 0.0 end) as past_share
from dated
cross join ahead
where day < {end}
