-- The target rows with the number of their connected component along each direct path.
-- One row per target row.
select own.*, {columns}
from {_rows} as own
join {_index} as place on place."row" = own.{id}
join {groups} as groups on groups.position = place.position
