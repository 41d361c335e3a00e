-- Past forecasts, with the outcome of each window that has ended. A row that has left its table has none, unless the
-- rows are made of the events. One row per forecast.
with own as ({rows}),
cutoffs as (
    select cast(as_of as timestamp) as as_of, cast(start as timestamp) as start, moment, number
    from {windows} as windows (as_of, start, moment, number)
    where number >= 0
),
due as (
    select entities.*, cutoffs.number as window_number, cutoffs.number is not null and coalesce({is_met}, false) as is_due
    from (select past.*, own.* exclude ({own_keys}) from {past} as past left join own on {on}) as entities
    left join cutoffs on cutoffs.as_of = entities.as_of and cutoffs.start is not distinct from entities.start
)
select
    due.*, due.id is not null as is_found, cast(0 as double) as origin,
    case
        when not due.is_due then null
        when outcomes.id is not null then outcomes.value
        when due.id is not null or {are_made_of_events} then nothing.value
    end as label
from due
cross join ({nothing}) as nothing
left join ({outcomes}) as outcomes on outcomes.id = due.id and outcomes.window_number = due.window_number
