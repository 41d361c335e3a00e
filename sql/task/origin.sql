-- How closely a target's dates follow another date of their rows, and how often that one is filled.
-- One row.
select
    avg(case when start is null then 0 else 1 end) filter (where day is not null) as filled_in_known,
    coalesce(avg(case when start is null then 0 else 1 end) filter (where day is null), 1) as filled_in_blank,
    avg(case when day < floor(start) then 1 when day >= floor(start) then 0 end) as share_before,
    stddev_pop(day - start) as spread,
    stddev_pop(day) as own_spread
from ({rows}) as dates
