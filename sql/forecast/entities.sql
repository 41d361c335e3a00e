-- The rows of the table that is asked about, in key order, and since when each exists: its time, or its first event.
-- One row per row of that table.
select own.*, coalesce(own.moment, firsts.moment) as since, row_number() over (order by {order}) as place
from (select {keys}, {id} as id, {time} as moment from {table} as own) as own
left join (select id, min(moment) as moment from ({events}) as events group by id) as firsts on firsts.id = own.id
