-- The events before and after the last one whose outcome is filled in.
-- One row.
with events as (
    select moment, {is_filled} as is_filled from ({events}) as events where id is not null and isfinite(moment)
),
ending as (select max(moment) as last_filled from events where is_filled)
select
    max(last_filled) as last_filled,
    max(moment) as last_row,
    count(*) filter (where moment <= last_filled) as "before",
    count(*) filter (where moment <= last_filled and not is_filled) as blank_before,
    count(*) filter (where moment > last_filled) as "after"
from events
cross join ending
