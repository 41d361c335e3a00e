-- The links from each row to its nearest, in the columns of pairs.sql. Only the later of the two sees the other.
-- One row per (source, target).
select
    link.source,
    link.target,
    1 as listings,
    case when target.moment < source.moment then cast(1 as double) end as forward,
    case when source.moment < target.moment then cast(1 as double) end as backward
from {nearest} as link
join {_index} as source on source.position = link.source
join {_index} as target on target.position = link.target
