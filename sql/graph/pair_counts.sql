-- The listed links that add nothing: those from a row to itself, and the repeats of a pair.
-- One row.
select
    coalesce(sum(listings) filter (where source = target), 0) as loops,
    coalesce(sum(listings - 1) filter (where source <> target), 0) as repeats
from {pairs}
