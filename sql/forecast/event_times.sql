-- When the events happened, in steps of a day or less, and how many of them are of a row that exists.
-- One row per step that has an event.
select
    min(moment) as "first", max(moment) as "last", count(*) as size, count(*) filter (where {exists}) as of_known_rows,
    bool_and(moment = floor(moment)) as whole_days
from ({events}) as events
{known_rows}
where events.id is not null and isfinite(moment)
group by floor(moment / {step})
