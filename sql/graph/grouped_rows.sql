-- The target rows with the number of their connected component along each direct path.
-- One row per target row.
select own.*, {columns}
from {rows} as own
join {index} as place on place."row" = own.{id}
join {groups} as groups on groups.position = place.position
