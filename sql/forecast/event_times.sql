-- When the events happened, in steps of a day or less.
-- One row per step that has an event.
select min(moment) as "first", max(moment) as "last", count(*) as size, bool_and(moment = floor(moment)) as whole_days
from ({events}) as events
where id is not null and isfinite(moment)
group by floor(moment / {step})
order by "first"
