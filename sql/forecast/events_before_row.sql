-- The share of the events that are at least a day older than the row that they are of.
-- One row.
select avg(case when events.moment <= own.moment - 1 then 1.0 else 0.0 end)
from ({events}) as events
join (select {id} as id, {time} as moment from {table} as own) as own on own.id = events.id
