-- The pairs that one part reads: all of its own rows, at either end if both are rows, and a share of the neighbors'.
-- One row per such pair.
select pairs.*
from ({pairs}) as pairs
left join {members} as near on near.position = pairs."first"
left join (select position from {members} where is_own and {ends_in_rows}) as far on far.position = pairs."second"
where
    near.is_own or far.position is not null
    or ({with_neighbors} and hash(pairs."first", pairs."second") % 1000 < 1000 * near.share)
