-- When a table's events end, but for a few strays, and the mean number of days between their different times.
-- One row.
select quantile_cont(moment, 0.999) as ends, (max(moment) - min(moment)) / greatest(count(distinct moment) - 1, 1) as step
from (select {time} as moment from {table} as own) as events
where moment is not null
