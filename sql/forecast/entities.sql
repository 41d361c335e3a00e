-- The rows of the table that is asked about, in key order. Each exists since its time, or else since its first sign of
-- life, and `until` an event that ends it.
-- One row per row of that table.
select own.*, coalesce(own.moment, {since}) as since, {until} as until, row_number() over (order by {order}) as place
from (select {values}, {id} as id, {time} as moment from {table} as own) as own
left join (select id, min(moment) as moment from ({events}) as events group by id) as firsts on firsts.id = own.id
{other_events}
