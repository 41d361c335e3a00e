-- The links of one direct path, by position. `forward` is the weight with which the source sees the target, and
-- `backward` the reverse; either is NULL where time hides it. Weights add up exactly, whatever the row order.
-- One row per (source, target).
with sources as (
    select {sources} as value, place.position, place.moment
    from {_rows} as own
    join {_index} as place on place."row" = own.{id}
),
targets as (
    select {targets} as value, place.position, place.moment
    from {_rows} as own
    join {_index} as place on place."row" = own.{id}
)
select
    source.position as source,
    target.position as target,
    count(*) as listings,
    cast({total}(link.weight) filter (where {sees_forward}) as double) as forward,
    cast({total}(link.weight) filter (where {sees_backward}) as double) as backward
from (select {source} as source, {target} as target, {weight} as weight, {time} as moment from {table}) as link
join sources as source on source.value = link.source
join targets as target on target.value = link.target
group by source.position, target.position
