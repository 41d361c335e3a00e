-- The first day of the events, and just after the end of their flow: the next day, or with times of day the next second.
-- One row.
with event_steps as ({steps}),
flow as ({end_of_flow})
select
    floor(min(event_steps."first")) as first_day,
    make_timestamp(1000000 * cast(
        case
            when bool_and(whole_days) then (max(event_steps."last") + 1) * 86400
            else floor(round(max(event_steps."last") * 86400000) / 1000) + 1
        end as bigint
    )) as as_of
from event_steps
cross join flow
where event_steps."last" <= flow."last"
