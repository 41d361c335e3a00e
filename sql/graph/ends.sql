-- The target rows under the value by which one end of a link names them.
-- One row per target row.
select {value} as value, place.position, place.moment
from {rows} as own
join {index} as place on place."row" = own.{id}
