-- The known rows: each one's position, and its key as the source wrote it.
-- One row per target row with a label.
select place.position, own.*
from ({keys}) as own
join {_index} as place on place."row" = own."row"
semi join {known} as known on known."row" = own."row"
