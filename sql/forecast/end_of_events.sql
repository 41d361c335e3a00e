-- The first day of the events, and just after their last: the next day, or with times of day the next second.
-- One row. A few events that are dated long after all others are an error, since an exported query cannot warn.
with days as (
    select floor(moment) as day, max(moment) as latest, count(*) as size, bool_and(moment = floor(moment)) as is_whole
    from ({events}) as events
    where id is not null and isfinite(moment)
    group by floor(moment)
),
gaps as (
    select *, day - lag(day) over (order by day) as gap, sum(size) over (order by day desc) as beyond from days
),
ranked as (
    select *, row_number() over (order by gap nulls last) <= 0.99 * (count(gap) over () - 1) + 1 as is_usual,
        beyond <= greatest({stray} * sum(size) over (), 1) as are_few
    from gaps
)
select
    min(day) as first_day,
    make_timestamp(1000000 * cast(
        case
            when max(case when are_few then gap end) > greatest(5 * max(case when is_usual then gap end), {least})
                then error('A few events are dated long after all others. Correct those dates.')
            when bool_and(is_whole) then (max(latest) + 1) * 86400
            else floor(round(max(latest) * 86400000) / 1000) + 1
        end as bigint
    )) as as_of
from ranked
