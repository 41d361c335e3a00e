-- What tells lengths of time from their look-alikes, and the values that are none.
-- One row.
select
    count(*) filter (where is_duration) as durations,
    count(*) filter (where regexp_full_match(value, '\d*0s')) as decades,
    count(*) filter (where regexp_full_match(value, '-?[\d.,]+ ?m')) as meters,
    count(*) filter (where regexp_full_match(value, '[0-2]?\d:\d\d(:00)?')) as times_of_day,
    count(*) filter (where regexp_full_match(value, '\d+:\d\d')) as two_parts,
    count(*) filter (where regexp_full_match(value, '[1-9]\d:\d\d:\d\d')) as late_hours,
    count(*) filter (where not is_duration) as strays,
    min(value) filter (where not is_duration) as example
from (
    select value, regexp_full_match(value, {pattern}) as is_duration
    from (select cast({column} as varchar) as value from {table}) as cells
    where lower(value) not in ({markers})
) as judged
