-- Each row's neighbors along one direct path: in each direction, and in both together, where a pair counts once.
-- One row per (path, source, target).
with directed as not materialized (
    select {forward} as path, source, target, forward as weight from {pairs} where source <> target and forward > 0
    union all
    select {backward} as path, target, source, backward as weight from {pairs} where source <> target and backward > 0
),
every_way as (
    select path, source, target, weight from directed
    union all
    select {both} as path, source, target, max(weight) as weight from directed group by source, target
)
select every_way.path, source."row" as source, target."row" as target, every_way.weight
from every_way
join {_index} as source on source.position = every_way.source
join {_index} as target on target.position = every_way.target
