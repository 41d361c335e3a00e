-- What shows whether two columns hold the two ends of links among the same things.
-- One row.
with pairs as (select distinct {near} as near, {far} as far from {table} where {near} is not null and {far} is not null),
ends as (
    select sum(is_near) as as_near, sum(1 - is_near) as as_far
    from (select near as value, 1 as is_near from pairs union all select far, 0 from pairs) as each_end
    group by value
)
select
    count(*) filter (where as_near > 0 and as_far > 0)
    / greatest(least(count(*) filter (where as_near > 0), count(*) filter (where as_far > 0)), 1) as shared,
    (select count(*) from pairs where near = far) as loops,
    coalesce(sum(as_near * as_far) / sum(as_near), 0) as loops_by_chance,
    coalesce((select count(*) from pairs where (far, near) in (select near, far from pairs)) / sum(as_near), 0) as returned
from ends
