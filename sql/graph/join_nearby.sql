-- The literal join along the path of a place.
-- One row per row and each of its nearest.
select {columns}
from {pairs} as link
join {_index} as source on source.position = link.source
join {_index} as target on target.position = link.target
join {_labeled} as t0 on t0.{id} = source."row"
join {_labeled} as t1 on t1.{id} = target."row"
where link.forward > 0
