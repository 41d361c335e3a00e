-- The links between the rows of a sample, by their places in it.
-- One row per (source, target).
select distinct near.position as source, far.position as target
from ({directed}) as link
join {sample} as near on near.origin = link.source
join {sample} as far on far.origin = link.target
