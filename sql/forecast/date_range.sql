-- Where the values of a date lie, and the share of them from the end of the events on.
-- One row.
select min(day), avg(day), max(day), avg(case when day >= {end} then 1.0 else 0.0 end)
from (select {day} as day from {table} as own) as own
where day is not null
