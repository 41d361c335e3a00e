-- The sum of the outcomes of some rows.
-- One row per window that has an event of them.
select window_number, coalesce(sum(value), 0) as total
from {outcomes}
where place in (select place from {today} as today)
group by window_number
