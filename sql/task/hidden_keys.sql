-- The rows to predict: each one's position, and its key as the source wrote it.
-- One row per target row without a label.
select place.position, own.*
from ({keys}) as own
join {_index} as place on place."row" = own."row"
anti join {known} as known on known."row" = own."row"
