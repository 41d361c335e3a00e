-- The known numbers by position.
-- One row per target row that has one.
select place.position, known.label as value
from {known} as known
join {_index} as place on place."row" = known."row"
