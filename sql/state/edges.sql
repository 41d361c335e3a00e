-- The times that divide the rows for comparing today's with earlier ones. Today's are those of the last time or, if
-- `fewest_at_once` rows do not share it, the latest `enough` rows. The rows before are the latest `enough` that lie
-- `back` further, which is a tenth of the history or so.
-- One row.
with times as (
    select moment, count(*) as size, sum(count(*)) over (order by moment desc) as from_end
    from {_index}
    where moment is not null
    group by moment
),
today as (
    select
        min(moment) as first_moment,
        max(case when from_end >= case when from_end = size then {fewest_at_once} else {enough} end then moment end) as starts
    from times
),
before as (
    select moment, sum(size) over (order by moment desc) as from_end
    from times
    cross join today
    where moment < starts and moment <= starts - {back}
),
edges as (
    select
        max(starts) as today,
        max(moment) as before_ends,
        coalesce(max(case when from_end >= {enough} then moment end), min(moment)) as before_starts
    from today
    cross join before
)
select
    max(today) as today, max(before_starts) as before_starts, max(before_ends) as before_ends,
    sum(case when moment >= today then size else 0 end) as today_rows,
    sum(case when moment between before_starts and before_ends then size else 0 end) as before_rows,
    sum(size) as all_rows
from times
cross join edges
